title: Counterexample to COST-1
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
batches:
- {effects: [id: E0]}
callers:
- 1
