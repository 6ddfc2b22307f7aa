title: Counterexample to ASK-3
simulate: subjects
seed: 1998468822
batches:
- {effects: [id: E0, {id: E1, attempts: [raise]}], together: true}
- {effects: []}
callers:
- 1
is_hasty: true
