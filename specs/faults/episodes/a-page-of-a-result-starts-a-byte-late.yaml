title: Counterexample to SHOWN-3
simulate: agents
seed: 3399757070
faults:
- {do: kill, at: written, nth: 9}
runs:
- {id: a, memory: notes}
- {id: A, memory: notes}
turns:
- {kind: remember}
- {kind: remember, number: 1}
- {kind: remember, number: 2}
- {kind: remember, number: 3}
- {kind: recall}
