title: Counterexample to ERASE-3
simulate: erasures
seed: 977439252
store: file
customers:
- {is_guarded: true, effect_class: probeable}
- {is_guarded: true, attempts: [act-and-raise]}
