title: Counterexample to KEY-1
simulate: payments
seed: 3909143019
payers:
- {}
- {cents: 901}
attempts:
- raise
is_ruled_as_guarded: true
