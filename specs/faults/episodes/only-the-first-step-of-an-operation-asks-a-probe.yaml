title: Counterexample to ONCE-1
simulate: subjects
seed: 3571147149
batches:
- {effects: [{id: 14uE0, effect_class: probeable, attempts: [act-and-raise]}, id: 14ue1]}
callers:
- 1
is_shuffled: true
