title: Counterexample to CALL-2
simulate: agents
seed: 3641769067
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [{tool: take, cents: 900, options: 1, attempts: [raise]}, {tool: take, order: '9', padding: 5000, cents: 900, options: 2}]}
parallel_calls: 1
