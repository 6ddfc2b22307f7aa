title: Counterexample to LOG-1
simulate: logs
seed: 1309229207
store: file
faults:
- {do: kill, at: torn, nth: 0}
clients:
- {process: 1, calls: 25}
