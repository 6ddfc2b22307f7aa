title: Counterexample to LOG-1
simulate: logs
seed: 1556562231
