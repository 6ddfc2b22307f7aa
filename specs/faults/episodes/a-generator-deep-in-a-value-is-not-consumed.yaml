title: Counterexample to FINISH-2
simulate: subjects
seed: 1844452064
batches:
- {effects: [{id: E0, is_lazy: true}]}
callers:
- 1
