title: Counterexample to ONCE-2
simulate: workflows
seed: 1457778431
runs:
- {id: a}
turns:
- {kind: delegate}
- {calls: [{tool: pay, order: '0', padding: 300, cents: 900, id: 1, written: as-text}]}
nodes:
- {name: a, turns: [{calls: [{tool: pay, order: '0', padding: 300, cents: 900, written: as-text}], text: "\u5D57\uB98A\u346314\u0D16\U000FEC15u", number: 1}]}
