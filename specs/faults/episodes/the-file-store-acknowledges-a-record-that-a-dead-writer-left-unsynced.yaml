title: Counterexample to LOG-1
simulate: logs
seed: 3101677910
store: file
faults:
- {do: disk-error, at: sync, nth: 1}
- {do: stall, at: written, nth: 0}
- {do: kill, at: sync, nth: 0}
- {do: stall, at: written, nth: 0}
- {do: kill, at: sync, nth: 0}
clients:
- {process: 2, calls: 25}
- {process: 1, calls: 25}
- {process: 2, calls: 25}
