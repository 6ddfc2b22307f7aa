title: Counterexample to GUARD-4
simulate: guards
seed: 1227486569
keys:
- {function: credit, attempts: [raise, act-and-raise]}
callers:
- 1
