title: Counterexample to DOUBT-1
simulate: subjects
seed: 2685257005
sizes:
  operation_page: 2
  rope_run: 4
  cached_subjects: 2
  subject_checkpoint: 2
  large_record: 1
  effect_threads: 3
  span: 2
  stride: 3
  keys_per_query: 1
  tail_records: 2
  tail_bytes: 20000
  cached_logs: 1
  entries_to_merge: 1000
faults:
- {do: store-busy, at: writing, nth: 2, of: irreversible}
- {do: store-busy, at: writing, nth: 3, of: irreversible}
batches:
- {effects: [{id: E0, effect_class: idempotent-keyed, payload: '[]', value: '{}', reserve: 150}, {id: e1, payload: '[-4555080472666694601, -4555080472666694601, -4555080472666694601]', value: '[-4555080472666694601, -4555080472666694601]', reserve: 150}], node: 1, together: true}
- {effects: [{id: E0, effect_class: idempotent-keyed, payload: '-8185069872843973577', reserve: 150}, {id: e1, payload: '[-4555080472666694601, true, null]', value: '{}'}, {id: E1, payload: '[-4555080472666694601, true, null]'}], subject: 1}
callers:
- 1
- 2
exits_on_an_error: true
