title: Counterexample to EXEC-3
simulate: subjects
seed: 307002279
batches:
- {effects: [{id: E0, effect_class: compensatable, attempts: [refuse]}, {id: e1, effect_class: compensatable, attempts: [refuse]}], together: true}
callers:
- 1
