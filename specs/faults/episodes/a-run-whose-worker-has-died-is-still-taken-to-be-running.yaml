title: Counterexample to FIND-1
simulate: erasures
seed: 4066033141
faults:
- {do: disk-error, at: sync, nth: 5, ms: 10}
customers:
- {}
- {}
