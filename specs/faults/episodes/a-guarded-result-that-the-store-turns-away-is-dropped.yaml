title: Counterexample to ONCE-1
simulate: guards
seed: 2050496903
faults:
- {do: interrupt, at: writing, nth: 1, of: look}
keys:
- {function: look}
callers:
- 1
