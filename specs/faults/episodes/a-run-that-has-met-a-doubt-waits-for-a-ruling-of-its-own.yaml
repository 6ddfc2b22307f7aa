title: Counterexample to KEY-2
simulate: payments
seed: 4079073773
payers:
- {}
- {}
attempts:
- act-and-raise
