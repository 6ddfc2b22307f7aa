title: Counterexample to LOG-4
simulate: subjects
seed: 1797493725
sizes:
  page: 1
  operation_page: 2
  rope_run: 4
  cached_subjects: 1
  subject_checkpoint: 3
  large_record: 1
  operation_checkpoint: 7
  effect_threads: 1
  stride: 3
  spans_per_checkpoint: 1
  tail_records: 3
  tail_bytes: 500
  cached_logs: 2
  entries_to_merge: 1000
harms:
- roll-back
batches:
- {effects: [id: '14E0']}
callers:
- 1
