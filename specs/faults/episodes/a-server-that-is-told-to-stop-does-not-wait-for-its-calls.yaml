title: Counterexample to SERVE-2
simulate: services
seed: 3631065074
runs:
- {slow: [0]}
restarts: true
