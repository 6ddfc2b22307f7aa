title: Counterexample to STREAM-1
simulate: payments
seed: 865122239
payers:
- {wrong_answers: 2, is_cut: true}
is_awaited: true
