title: Counterexample to LOG-1
simulate: logs
seed: 1309229207
store: file
clients:
- {process: 1, calls: 25}
