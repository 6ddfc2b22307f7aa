title: Counterexample to FINISH-2
simulate: subjects
seed: 2491819502
faults:
- {do: read-files, at: acted, nth: 3}
- {do: look, at: written, nth: 0}
batches:
- {effects: [{id: 14uE0, effect_class: compensatable, payload: '{}', value: '{}', is_lazy: true}, {id: 14ue1, value: 'false'}, {id: 14uE1, payload: '[-4555080472666694601, -4555080472666694601]', value: '-9223372036854775808'}, {id: 14ue2, reserve: 150}]}
callers:
- 1
