title: Counterexample to ONCE-1
simulate: agents
seed: 3641769067
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [tool: hold]}
parallel_calls: 1
