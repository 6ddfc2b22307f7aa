title: Counterexample to EXEC-1
simulate: subjects
seed: 1844452064
store: file
batches:
- {effects: [id: E0, id: e1, id: E1]}
callers:
- 1
