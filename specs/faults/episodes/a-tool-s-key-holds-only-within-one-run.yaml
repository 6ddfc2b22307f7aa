title: Counterexample to KEY-1
simulate: payments
seed: 4079073773
payers:
- {}
- {}
