title: Counterexample to LATE-1
simulate: services
seed: 263419841
runs:
- {tool: charge, attempts: [act-and-raise], slow: [0]}
