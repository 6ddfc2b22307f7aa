title: Counterexample to FINISH-2
simulate: payments
seed: 813146504
payers:
- {cents: 9000, answers: [mistype, mistype, mistype]}
