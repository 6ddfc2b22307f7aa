title: Counterexample to SHOWN-4
simulate: guards
seed: 739558382
keys:
- {function: tag, amounts: [33]}
callers:
- 1
