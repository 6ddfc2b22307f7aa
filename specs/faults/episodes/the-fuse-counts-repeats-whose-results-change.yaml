title: Counterexample to SHOWN-1
simulate: agents
seed: 1139387123
runs:
- {id: a}
turns:
- {calls: [{tool: look, order: "\u5D57\uB98A\u346314\u0D16\U000FEC15u", padding: 1100}]}
- {calls: [{tool: look, order: "\u5D57\uB98A\u346314\u0D16\U000FEC15u", padding: 1100}]}
- {calls: [{tool: look, order: "\u5D57\uB98A\u346314\u0D16\U000FEC15u", padding: 1100}]}
- {calls: [{tool: look, order: "\u5D57\uB98A\u346314\u0D16\U000FEC15u", padding: 1100}]}
- {calls: [{tool: look, order: "\u5D57\uB98A\u346314\u0D16\U000FEC15u", padding: 1100}]}
