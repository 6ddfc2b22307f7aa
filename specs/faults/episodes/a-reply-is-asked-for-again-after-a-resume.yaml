title: Counterexample to ONCE-4
simulate: agents
seed: 3936054323
runs:
- {id: a}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [calls: [{tool: ship, order: "\x195", padding: 5000, cents: 900, options: 5, written: as-text, attempts: [raise, act-and-raise], is_denied: true}]]}
