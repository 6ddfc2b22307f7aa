title: Counterexample to KEY-1
simulate: payments
seed: 267794301
payers:
- {}
attempts:
- act-and-raise
has_a_probe: true
