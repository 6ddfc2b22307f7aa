title: Counterexample to ASK-6
simulate: payments
seed: 4079073773
payers:
- {}
attempts:
- raise
