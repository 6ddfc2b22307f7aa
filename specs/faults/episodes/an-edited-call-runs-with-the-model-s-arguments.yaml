title: Counterexample to ASK-5
simulate: payments
seed: 2589273728
payers:
- {cents: 9000, answers: [edit]}
