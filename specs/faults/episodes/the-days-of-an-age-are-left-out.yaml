title: Counterexample to ERASE-2
simulate: erasures
seed: 4080960388
customers:
- {is_pruned: true, is_awaited: true}
