title: Counterexample to STOP-1
simulate: agents
seed: 1022506433
faults:
- {do: disconnect, at: calling, nth: 1}
runs:
- {id: Qa}
turns:
- {calls: [tool: send_message]}
is_awaited: true
