title: Counterexample to DOUBT-1
simulate: subjects
seed: 2709717624
faults:
- {do: interrupt, at: calling, nth: 1, ms: 10}
batches:
- {effects: [id: E0, id: e1], together: true}
callers:
- 1
