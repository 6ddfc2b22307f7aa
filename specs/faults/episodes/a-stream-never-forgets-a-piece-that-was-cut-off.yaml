title: Counterexample to STREAM-1
simulate: payments
seed: 1458306044
payers:
- {wrong_answers: 2, is_cut: true}
is_awaited: true
