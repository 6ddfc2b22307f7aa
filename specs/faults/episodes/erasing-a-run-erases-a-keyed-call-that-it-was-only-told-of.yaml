title: Counterexample to FINISH-2
simulate: payments
seed: 3113556407
payers:
- {}
- {}
