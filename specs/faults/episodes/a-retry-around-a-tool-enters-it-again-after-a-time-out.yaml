title: Counterexample to ONCE-1
simulate: agents
seed: 1138709842
runs:
- {id: a}
turns:
- {calls: [{tool: retry, order: "\U00070DE1\n4", cents: 900, options: 4, written: as-a-float, attempts: [raise]}]}
