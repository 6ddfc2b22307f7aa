title: Counterexample to DOUBT-1
simulate: subjects
seed: 2685257005
faults:
- {do: store-busy, at: writing, nth: 1, of: irreversible}
- {do: store-busy, at: writing, nth: 2, of: irreversible}
- {do: fork, at: calling, nth: 3}
batches:
- {effects: [id: E0, id: e1, id: E1]}
- {effects: []}
callers:
- 1
