title: Counterexample to ONCE-2
simulate: agents
seed: 2864171495
runs:
- {id: a}
turns:
- {calls: [{tool: pay, order: "\u73A6\U001011FB\v\u1473Qa", padding: 5000, cents: 900, options: 11}]}
- {calls: [{tool: pay, order: "\u73A6\U001011FB\v\u1473Qa", padding: 5000, cents: 900, options: 10}]}
