title: Counterexample to FINISH-2
simulate: subjects
seed: 1321009685
faults:
- {do: fork, at: calling, nth: 1, ms: 10}
- {do: kill, at: acted, nth: 0}
batches:
- {effects: [id: e3]}
callers:
- 1
