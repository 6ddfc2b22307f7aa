title: Counterexample to FIND-1
simulate: payments
seed: 3861970605
payers:
- {}
- {}
attempts:
- raise
