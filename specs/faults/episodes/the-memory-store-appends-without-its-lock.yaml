title: Counterexample to LOG-1
simulate: logs
seed: 396305915
store: memory
is_preempted: true
clients:
- {process: 1, calls: 40}
- {process: 1, calls: 40}
- {process: 1, calls: 40}
