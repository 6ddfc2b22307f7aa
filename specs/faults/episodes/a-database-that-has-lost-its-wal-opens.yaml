title: Counterexample to LOG-4
simulate: agents
seed: 4185677499
harms:
- lose-wal
runs:
- {id: a}
