title: Counterexample to SHAPE-1
simulate: payments
seed: 2739140862
payers:
- {}
