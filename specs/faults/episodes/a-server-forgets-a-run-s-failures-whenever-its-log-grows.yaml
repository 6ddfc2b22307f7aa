title: Counterexample to SERVE-3
simulate: services
seed: 454911237
runs:
- {}
- {mishaps: [error, error, error]}
