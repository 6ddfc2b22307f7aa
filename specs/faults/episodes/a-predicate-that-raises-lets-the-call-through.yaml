title: Counterexample to ASK-4
simulate: payments
seed: 4001935268
payers:
- {cents: 13}
