title: Counterexample to ERASE-2
simulate: erasures
seed: 4066033141
customers:
- {}
