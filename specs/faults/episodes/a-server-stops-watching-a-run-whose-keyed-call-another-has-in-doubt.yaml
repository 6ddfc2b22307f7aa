title: Counterexample to FINISH-2
simulate: payments
seed: 663342191
faults:
- {do: store-busy, at: writing, nth: 1, of: pay}
- {do: store-busy, at: writing, nth: 2, of: pay}
- {do: store-busy, at: writing, nth: 3}
- {do: store-busy, at: writing, nth: 14}
- {do: store-busy, at: writing, nth: 15}
payers:
- {}
- {}
attempts:
- raise
is_served: true
