title: Counterexample to ERASE-2
simulate: erasures
seed: 977439252
customers:
- {is_guarded: true, attempts: [act-and-raise], effect_class: probeable}
