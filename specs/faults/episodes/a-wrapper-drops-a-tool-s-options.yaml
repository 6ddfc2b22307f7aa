title: Counterexample to ASK-1
simulate: agents
seed: 2973603347
runs:
- {id: a}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [calls: [{tool: wire, order: "\u167C\x80\x14\x14\x14\U00090783\x141", cents: 900, options: 1}]]}
