title: Counterexample to COST-1
simulate: agents
seed: 1007713002
faults:
- {do: interrupt, at: sync, nth: 4}
runs:
- {id: a}
