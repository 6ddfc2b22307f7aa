title: Counterexample to ONCE-1
simulate: guards
seed: 419113247
faults:
- {do: kill, at: acted, nth: 1}
keys:
- {function: pay}
callers:
- 1
