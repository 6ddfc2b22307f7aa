title: Counterexample to SHAPE-1
simulate: payments
seed: 687246767
payers:
- {}
