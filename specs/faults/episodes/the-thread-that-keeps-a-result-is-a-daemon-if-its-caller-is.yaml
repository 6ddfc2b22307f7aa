title: Counterexample to DOUBT-1
simulate: subjects
seed: 860296621
faults:
- {do: store-busy, at: writing, nth: 1, of: irreversible}
- {do: look, at: writing, nth: 2, ms: 10, of: irreversible}
batches:
- {effects: [id: E0]}
callers:
- 1
exits_on_an_error: true
