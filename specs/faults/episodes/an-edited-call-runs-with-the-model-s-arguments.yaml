title: Counterexample to ASK-5
simulate: payments
seed: 687246767
payers:
- {cents: 13, answers: [edit]}
