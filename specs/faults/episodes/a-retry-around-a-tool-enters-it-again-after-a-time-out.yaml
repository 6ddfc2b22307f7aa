title: Counterexample to ONCE-1
simulate: agents
seed: 1770953748
runs:
- {id: a}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [calls: [{tool: resend, order: '0', padding: 5000, cents: 900, id: 2, written: as-text, attempts: [act-and-raise, refuse]}]]}
