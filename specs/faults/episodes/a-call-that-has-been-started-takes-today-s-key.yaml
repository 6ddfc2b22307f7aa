title: Counterexample to KEY-1
simulate: payments
seed: 212705698
payers:
- {change: another key}
