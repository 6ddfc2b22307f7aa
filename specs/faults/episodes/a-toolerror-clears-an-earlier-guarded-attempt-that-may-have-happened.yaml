title: Counterexample to GUARD-2
simulate: guards
seed: 744070135
keys:
- {function: charge, attempts: [act-and-raise, refuse]}
callers:
- 1
