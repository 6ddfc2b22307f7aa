title: Counterexample to SHOWN-3
simulate: agents
seed: 1436894857
store: file
faults:
- {do: kill, at: acted, nth: 1}
runs:
- {id: a}
turns:
- {calls: [tool: pay, {tool: pay, order: '2', padding: 5000, cents: 900, options: 2, id: 1, written: as-a-float, result_size: 4000}, {tool: take, order: '4', padding: 5000, cents: 900, options: 4, id: 3, written: as-text, result_size: 4000}]}
- {kind: read}
