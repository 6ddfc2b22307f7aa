title: Counterexample to LOG-4
simulate: logs
seed: 3707323512
harms:
- lose-all-in-use
