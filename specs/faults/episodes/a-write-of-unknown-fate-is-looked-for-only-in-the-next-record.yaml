title: Counterexample to COST-1
simulate: subjects
seed: 3397134665
faults:
- {do: stall, at: acted, nth: 1}
- {do: write-unknown, at: written, nth: 0}
batches:
- {effects: [id: e1]}
callers:
- 1
has_a_neighbour: true
