title: Counterexample to GUARD-3
simulate: guards
seed: 186640358
faults:
- {do: deploy, at: answered, nth: 1}
keys:
- {function: refund, amounts: [5001, 5002, 900]}
- {function: refund}
callers:
- 1
- 1
