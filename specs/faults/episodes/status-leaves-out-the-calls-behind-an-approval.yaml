title: Counterexample to ASK-2
simulate: agents
seed: 1782687669
runs:
- {id: Qa}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [calls: [{tool: wire, order: '1', cents: 900, options: 1, attempts: [act-and-raise]}, {tool: look, order: '2', cents: 900, options: 2, id: 1, written: as-text, is_denied: true}]]}
