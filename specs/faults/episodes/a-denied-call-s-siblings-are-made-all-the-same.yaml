title: Counterexample to ASK-2
simulate: agents
seed: 1782687669
runs:
- {id: Qa}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [calls: [{tool: refund, order: '7', cents: 900, options: 7, written: in-full, is_denied: true}, {tool: pay, order: '8', cents: 900, options: 8, id: 1, written: as-text, is_denied: true}]]}
