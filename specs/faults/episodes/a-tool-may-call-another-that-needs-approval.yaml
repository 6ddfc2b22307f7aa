title: Counterexample to CALL-1
simulate: agents
seed: 3936054323
runs:
- {id: a}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [calls: [{tool: watch, order: "\x194", padding: 5000, cents: 900, options: 4, written: as-a-float, attempts: [trespass]}]]}
