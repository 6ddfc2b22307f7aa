title: Counterexample to ERASE-2
simulate: erasures
seed: 1416264644
customers:
- {attempts: [act-and-raise]}
