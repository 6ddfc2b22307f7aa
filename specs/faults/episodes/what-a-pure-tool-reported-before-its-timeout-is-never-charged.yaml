title: Counterexample to COST-1
simulate: services
seed: 1654651966
runs:
- {tool: look, slow: [0]}
