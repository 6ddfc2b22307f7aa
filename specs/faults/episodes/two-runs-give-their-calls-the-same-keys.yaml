title: Counterexample to ONCE-3
simulate: agents
seed: 1991035459
runs:
- {id: a}
- {id: A}
