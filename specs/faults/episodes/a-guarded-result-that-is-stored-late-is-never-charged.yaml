title: Counterexample to GUARD-4
simulate: guards
seed: 1680549537
faults:
- {do: write-unknown, at: writing, nth: 1, of: credit}
keys:
- {function: credit}
callers:
- 1
