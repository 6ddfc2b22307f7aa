title: Counterexample to SERVE-1
simulate: services
seed: 732809374
runs:
- {}
- {account: twin}
