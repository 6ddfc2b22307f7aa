title: Counterexample to STOP-1
simulate: guards
seed: 352996475
faults:
- {do: disconnect, at: calling, nth: 1}
- {do: disconnect, at: calling, nth: 5}
keys:
- {function: ring}
callers:
- 1
