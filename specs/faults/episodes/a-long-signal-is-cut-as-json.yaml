title: Counterexample to FINISH-2
simulate: agents
seed: 4121286656
faults:
- {do: signal, at: acted, nth: 1, ms: 10}
runs:
- {id: a}
turns:
- {calls: [tool: pay]}
max_context_tokens: 2500
signal_padding: 9900
