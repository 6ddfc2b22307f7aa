title: Counterexample to COST-1
simulate: subjects
seed: 2118357196
faults:
- {do: write-unknown, at: written, nth: 5}
batches:
- {effects: [id: '14E0', id: '14e1', id: '14E1']}
callers:
- 1
