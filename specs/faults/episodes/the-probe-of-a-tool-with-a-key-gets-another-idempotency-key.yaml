title: Counterexample to ONCE-1
simulate: payments
seed: 3828630070
faults:
- {do: kill, at: acted, nth: 1}
payers:
- {}
attempts:
- succeed
- refuse
has_a_probe: true
