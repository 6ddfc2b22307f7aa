title: Counterexample to LATE-1
simulate: services
seed: 263419841
store: file
sizes:
  page: 3
  operation_page: 1
  rope_run: 4
  cached_subjects: 2
  subject_checkpoint: 2
  large_record: 2000
  operation_checkpoint: 7
  effect_threads: 2
  span: 2
  stride: 1
  spans_per_checkpoint: 2
  keys_per_query: 2
  tail_records: 2
  tail_bytes: 20000
  cached_logs: 2
  entries_to_merge: 1000
runs:
- {tool: charge, attempts: [act-and-raise], slow: [0]}
has_a_spare_server: true
