title: Counterexample to FINISH-2
simulate: subjects
seed: 261550533
faults:
- {do: fork, at: calling, nth: 1, ms: 10}
- {do: kill, at: acted, nth: 0}
batches:
- {effects: [id: E1]}
callers:
- 1
