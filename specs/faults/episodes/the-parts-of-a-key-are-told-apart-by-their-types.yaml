title: Counterexample to ONCE-1
simulate: guards
seed: 1947031634
faults:
- {do: kill, at: acted, nth: 1}
keys:
- {function: wire}
- {function: pay}
callers:
- 1
- 2
