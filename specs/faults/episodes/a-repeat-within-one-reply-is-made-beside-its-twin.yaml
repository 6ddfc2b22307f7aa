title: Counterexample to ONCE-2
simulate: agents
seed: 3514345258
runs:
- {id: a}
turns:
- {calls: [{tool: pay, order: '0', padding: 5000, cents: 900}, {tool: pay, order: '0', padding: 5000, cents: 900}]}
