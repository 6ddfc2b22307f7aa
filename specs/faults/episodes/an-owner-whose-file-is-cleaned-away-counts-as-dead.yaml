title: Counterexample to LOG-3
simulate: logs
seed: 3810604351
store: file
faults:
- {do: clean-owners, at: writing, nth: 24}
- {do: disk-full, at: disk, nth: 17}
clients:
- {process: 1, calls: 25}
- {process: 2, calls: 25}
- {process: 2, calls: 25}
