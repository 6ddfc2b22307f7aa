title: Counterexample to GUARD-3
simulate: guards
seed: 186640358
faults:
- {do: deploy, at: answered, nth: 1, ms: 10}
keys:
- {function: refund, amounts: [5001, 5002, 900], note: '[]'}
- {function: refund, amounts: [5001], note: '-9223372036854775808', value: '{}', denied: [5002, 900]}
callers:
- 1
- 1
