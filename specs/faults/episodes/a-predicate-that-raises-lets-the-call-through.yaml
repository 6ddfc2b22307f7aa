title: Counterexample to ASK-4
simulate: payments
seed: 687246767
payers:
- {cents: 13}
