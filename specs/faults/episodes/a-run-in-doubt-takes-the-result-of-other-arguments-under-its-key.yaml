title: Counterexample to KEY-1
simulate: payments
seed: 107565868
payers:
- {}
- {cents: 901, is_late: true}
attempts:
- raise
is_ruled_as_guarded: true
