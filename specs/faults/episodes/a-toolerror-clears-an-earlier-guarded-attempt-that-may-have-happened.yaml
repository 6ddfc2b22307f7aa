title: Counterexample to GUARD-2
simulate: guards
seed: 2114556561
keys:
- {function: charge, attempts: [act-and-raise, refuse]}
callers:
- 1
