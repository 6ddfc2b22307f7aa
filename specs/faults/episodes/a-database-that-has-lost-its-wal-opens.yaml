title: Counterexample to LOG-4
simulate: agents
seed: 1549296261
harms:
- lose-wal
runs:
- {id: a}
