title: Counterexample to FIND-1
simulate: erasures
seed: 4066033141
faults:
- {do: kill, at: acted, nth: 1}
customers:
- {}
