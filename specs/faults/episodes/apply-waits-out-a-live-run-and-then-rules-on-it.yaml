title: Counterexample to ASK-3
simulate: subjects
seed: 1001139815
sizes:
  page: 1
  operation_page: 2
  rope_run: 2
  cached_subjects: 2
  subject_checkpoint: 2
  large_record: 1
  operation_checkpoint: 7
  effect_threads: 1
  stride: 3
  spans_per_checkpoint: 2
  keys_per_query: 2
  tail_records: 6
  tail_bytes: 500
  cached_logs: 2
  entries_to_merge: 100
batches:
- {effects: [id: '14E1', {id: '14e2', attempts: [act-and-raise]}], together: true}
- {effects: [id: '14e3', {id: '14E3', attempts: [refuse]}, {id: '14e4', attempts: [report-nothing]}]}
callers:
- 1
- 2
is_hasty: true
is_shuffled: true
padding: 5000
