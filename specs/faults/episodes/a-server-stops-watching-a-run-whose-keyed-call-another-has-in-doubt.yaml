title: Counterexample to FINISH-2
simulate: payments
seed: 3113556407
store: file
payers:
- {}
attempts:
- act-and-raise
is_served: true
