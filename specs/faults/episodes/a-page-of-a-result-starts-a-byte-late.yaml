title: Counterexample to SHOWN-3
simulate: agents
seed: 1532519800
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [{tool: pay, result_size: 4000}]}
- {kind: read}
