title: Counterexample to FINISH-2
simulate: agents
seed: 1292974328
faults:
- {do: signal, at: acted, nth: 1}
runs:
- {id: a}
turns:
- {calls: [tool: look]}
max_context_tokens: 2500
signal_padding: 9900
