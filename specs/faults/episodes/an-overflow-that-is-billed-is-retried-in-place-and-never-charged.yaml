title: Counterexample to COST-1
simulate: threads
seed: 4077548019
messages:
- {}
- {overflows: [37]}
