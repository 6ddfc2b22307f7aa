title: Counterexample to GUARD-4
simulate: guards
seed: 3941994075
keys:
- {function: credit}
- {function: credit}
- {function: credit}
callers:
- 1
