title: Counterexample to ONCE-4
simulate: agents
seed: 3514345258
runs:
- {id: a}
turns:
- {calls: [{tool: take, attempts: [act-and-raise]}]}
