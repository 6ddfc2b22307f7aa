title: Counterexample to SHOWN-1
simulate: workflows
seed: 1457778431
runs:
- {id: a}
turns:
- {kind: delegate}
- {calls: [{tool: post, order: '0', padding: 300, cents: 900, written: in-full, is_denied: true}]}
nodes:
- {name: b, turns: [{calls: [{tool: post, order: '4', padding: 300, cents: 900, options: 4, written: in-full}, {tool: post, order: '0', padding: 300, cents: 900, id: 2, written: as-a-float}], text: "\u5D57\uB98A\u346314\u0D16\U000FEC15u"}]}
