title: Counterexample to FINISH-2
simulate: payments
seed: 3723302488
payers:
- {cents: 9000, answers: [mistype, mistype, mistype]}
