title: Counterexample to ASK-5
simulate: payments
seed: 212705698
payers:
- {cents: 9000, answers: [edit], change: a parameter}
