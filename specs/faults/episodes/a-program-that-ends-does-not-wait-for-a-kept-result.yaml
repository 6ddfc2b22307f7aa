title: Counterexample to DOUBT-1
simulate: subjects
seed: 909076185
faults:
- {do: store-busy, at: writing, nth: 1, of: irreversible}
batches:
- {effects: [{id: E0, payload: '[[-4015127966057882569, true]]', value: 'false'}], subject: 1, node: 1}
callers:
- 1
exits_on_an_error: true
