title: Counterexample to DOUBT-1
simulate: subjects
seed: 286803822
faults:
- {do: read-files, at: calling, nth: 1}
- {do: clean-owners, at: calling, nth: 0}
has_strangers: true
batches:
- {effects: [id: E1]}
callers:
- 1
- 1
has_a_neighbour: true
