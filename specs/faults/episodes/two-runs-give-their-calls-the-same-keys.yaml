title: Counterexample to ONCE-3
simulate: agents
seed: 3399757070
runs:
- {id: a}
- {id: A}
