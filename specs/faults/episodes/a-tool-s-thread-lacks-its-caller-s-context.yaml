title: Counterexample to FINISH-2
simulate: agents
seed: 3936054323
runs:
- {id: a}
turns:
- {kind: delegate}
nodes:
- {name: a}
