title: Counterexample to DOUBT-1
simulate: subjects
seed: 2709717624
faults:
- {do: interrupt, at: calling, nth: 1}
- {do: interrupt, at: acted, nth: 0, ms: 10}
batches:
- {effects: [{id: E0, payload: '{}', value: '[-4555080472666694601, true, null]'}, {id: e1, payload: '[-9223372036854775808, -4555080472666694601]', value: '[-4555080472666694601, -4555080472666694601]'}], together: true}
callers:
- 1
