title: Counterexample to ASK-3
simulate: guards
seed: 144633274
keys:
- {function: wire, attempts: [raise, act-and-raise]}
callers:
- 1
