title: Counterexample to SERVE-1
simulate: services
seed: 3227694802
runs:
- {}
- {account: theirs}
