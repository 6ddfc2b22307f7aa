title: Counterexample to SHOWN-1
simulate: agents
seed: 3988521184
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [{tool: stubborn, attempts: [refuse, act-and-raise]}]}
