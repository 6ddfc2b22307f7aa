title: Counterexample to FINISH-2
simulate: agents
seed: 3514345258
sizes:
  operation_page: 5
  rope_run: 4
  cached_subjects: 1
  large_record: 2000
  operation_checkpoint: 3
  effect_threads: 3
  span: 3
  stride: 2
  keys_per_query: 2
  tail_bytes: 500
  cached_logs: 1
  entries_to_merge: 100
runs:
- {id: a}
turns:
- {calls: [{tool: take, attempts: [act-and-raise]}]}
