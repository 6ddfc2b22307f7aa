title: Counterexample to GUARD-4
simulate: guards
seed: 3941994075
keys:
- {function: credit, attempts: [act-and-raise]}
callers:
- 1
