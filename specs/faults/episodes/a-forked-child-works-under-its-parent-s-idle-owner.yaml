title: Counterexample to FINISH-2
simulate: subjects
seed: 2052152223
faults:
- {do: fork, at: ended, nth: 1, of: idempotent-keyed}
- {do: kill, at: acted, nth: 0}
batches:
- {effects: [{id: e1, effect_class: idempotent-keyed}]}
- {effects: [id: E3]}
callers:
- 1
