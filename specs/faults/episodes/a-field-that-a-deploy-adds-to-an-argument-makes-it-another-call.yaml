title: Counterexample to FINISH-2
simulate: guards
seed: 3941994075
keys:
- {function: watch}
callers:
- 1
- 2
