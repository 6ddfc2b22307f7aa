title: Counterexample to ERASE-3
simulate: erasures
seed: 1416264644
customers:
- {has_a_note: true}
