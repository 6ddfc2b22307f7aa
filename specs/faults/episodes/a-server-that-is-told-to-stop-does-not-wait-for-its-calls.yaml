title: Counterexample to SERVE-2
simulate: services
seed: 2551681044
runs:
- {slow: [0]}
restarts: true
