title: Counterexample to ERASE-2
simulate: erasures
seed: 957400780
faults:
- {do: peer, at: erasing, nth: 1}
customers:
- {is_guarded: true, attempts: [refuse, act-and-raise]}
