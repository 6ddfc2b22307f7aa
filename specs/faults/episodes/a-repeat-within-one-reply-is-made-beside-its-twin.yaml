title: Counterexample to ONCE-2
simulate: agents
seed: 816659299
runs:
- {id: a}
turns:
- {calls: [{tool: pay, order: "\0\uB98A\u346314\uB98A\U000FEC15\00", padding: 300, cents: 900, written: in-full}, {tool: pay, order: "\0\uB98A\u346314\uB98A\U000FEC15\00", padding: 300, cents: 900}]}
