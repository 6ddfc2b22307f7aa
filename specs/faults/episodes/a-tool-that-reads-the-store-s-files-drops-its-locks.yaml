title: Counterexample to FINISH-2
simulate: subjects
seed: 2491819502
faults:
- {do: read-files, at: acted, nth: 3}
- {do: look, at: written, nth: 0}
batches:
- {effects: [id: 14uE0, id: 14ue1, id: 14uE1, id: 14ue2]}
callers:
- 1
