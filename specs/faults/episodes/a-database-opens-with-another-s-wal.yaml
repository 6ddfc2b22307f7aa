title: Counterexample to LOG-4
simulate: logs
seed: 3707323512
harms:
- foreign-wal
clients:
- {process: 2, calls: 55}
