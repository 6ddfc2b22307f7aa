title: Counterexample to SHOWN-3
simulate: agents
seed: 3500453942
runs:
- {id: a, memory: notes}
- {id: A, memory: Notes}
turns:
- {kind: remember}
- {kind: recall}
