title: Counterexample to SHOWN-4
simulate: subjects
seed: 1844452064
batches:
- {effects: [{id: E2, attempts: [act-and-raise]}]}
callers:
- 1
