title: Counterexample to ERASE-3
simulate: erasures
seed: 3414368968
faults:
- {do: reopen, at: acted, nth: 1}
customers:
- {has_a_note: true, is_delegated: true}
