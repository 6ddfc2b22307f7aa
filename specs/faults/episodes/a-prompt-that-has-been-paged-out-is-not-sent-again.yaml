title: Counterexample to SHOWN-2
simulate: agents
seed: 3792224093
runs:
- {id: a}
turns:
- {calls: [{tool: ship, result_size: 60000}]}
- {kind: read}
- {kind: read-on}
max_context_tokens: 2500
