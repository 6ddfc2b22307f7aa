title: Counterexample to FINISH-2
simulate: agents
seed: 3514345258
runs:
- {id: a}
turns:
- {calls: [tool: pay]}
