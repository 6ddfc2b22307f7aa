title: Counterexample to FINISH-2
simulate: logs
seed: 2002122512
store: file
faults:
- {do: tear, at: disk, nth: 3}
- {do: tear, at: disk, nth: 10}
- {do: power-cut, at: torn, nth: 0}
- {do: tear, at: disk, nth: 7}
- {do: power-cut, at: torn, nth: 0}
- {do: tear, at: disk, nth: 17}
clients:
- {process: 1, calls: 25}
