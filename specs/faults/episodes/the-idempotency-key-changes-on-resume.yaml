title: Counterexample to ONCE-3
simulate: agents
seed: 3641769067
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [{tool: take, cents: 900, options: 1, attempts: [raise]}]}
