title: Counterexample to LOG-3
simulate: logs
seed: 2430078078
faults:
- {do: fork, at: ended, nth: 7}
clients:
- {process: 1, calls: 70, minds_owners: true}
