title: Counterexample to SHOWN-1
simulate: agents
seed: 1138709842
runs:
- {id: a}
turns:
- {calls: [{tool: soft, written: as-text, attempts: [act-and-raise]}]}
