title: Counterexample to EXEC-2
simulate: subjects
seed: 1590333722
store: memory
sizes:
  page: 2
  operation_page: 2
  rope_run: 4
  operation_checkpoint: 3
  effect_threads: 1
  span: 5
  stride: 3
  spans_per_checkpoint: 2
  keys_per_query: 1
  tail_records: 6
  tail_bytes: 500
faults:
- {do: interrupt, at: acted, nth: 4}
- {do: interrupt, at: calling, nth: 1}
- {do: stall, at: written, nth: 0, ms: 10}
- {do: interrupt, at: calling, nth: 2, of: irreversible}
has_strangers: true
batches:
- {effects: [{id: e2, payload: '-9223372036854775808', value: 'false', compensations: [raise], is_lazy: true}, {id: E2, payload: '{}', value: '{}', attempts: [report-nothing]}, {id: e3, payload: '[-4555080472666694601, true, null]', value: '[]', reserve: 150}], node: 1, together: true}
callers:
- 1
- 2
padding: 5000
tokens: 204
