title: Counterexample to LOG-1
simulate: logs
seed: 2002122512
store: file
clients:
- {process: 1, calls: 25}
