title: Counterexample to FIND-1
simulate: erasures
seed: 1416264644
store: file
faults:
- {do: power-cut, at: written, nth: 1, of: pay}
customers:
- {attempts: [act-and-raise]}
