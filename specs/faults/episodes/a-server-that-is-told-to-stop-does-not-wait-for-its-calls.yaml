title: Counterexample to SERVE-2
simulate: services
seed: 3631065074
runs:
- {is_slow: true}
restarts: true
