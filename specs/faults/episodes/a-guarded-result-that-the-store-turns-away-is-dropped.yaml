title: Counterexample to DOUBT-1
simulate: guards
seed: 493854134
faults:
- {do: store-busy, at: writing, nth: 1, of: pay}
keys:
- {function: pay}
callers:
- 1
