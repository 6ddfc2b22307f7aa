title: Counterexample to ASK-3
simulate: guards
seed: 419113247
keys:
- {function: wire, attempts: [raise, act-and-raise]}
callers:
- 1
