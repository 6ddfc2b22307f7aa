title: Counterexample to DOUBT-1
simulate: agents
seed: 532482124
faults:
- {do: store-busy, at: writing, nth: 1, of: take}
runs:
- {id: 14a}
turns:
- {calls: [tool: take]}
