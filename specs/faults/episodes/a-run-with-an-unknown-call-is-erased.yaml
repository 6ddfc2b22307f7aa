title: Counterexample to ERASE-2
simulate: erasures
seed: 2978209043
customers:
- {attempts: [act-and-raise]}
