title: Counterexample to KEY-1
simulate: payments
seed: 2739140862
payers:
- {}
- {}
