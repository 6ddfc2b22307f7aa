title: Counterexample to FINISH-2
simulate: subjects
seed: 2052152223
faults:
- {do: fork, at: ended, nth: 1, of: idempotent-keyed}
- {do: kill, at: acted, nth: 0}
batches:
- {effects: [{id: e1, effect_class: idempotent-keyed, payload: '[-4555080472666694601, true, null]', value: '{}', reserve: 150}]}
- {effects: [{id: E3, effect_class: idempotent-keyed, payload: '{}', value: '-9223372036854775808'}]}
callers:
- 1
