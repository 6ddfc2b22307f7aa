title: Counterexample to LOG-2
simulate: logs
seed: 1120736761
store: file
sizes:
  page: 2
  operation_page: 5
  rope_run: 4
  subject_checkpoint: 2
  large_record: 1
  operation_checkpoint: 3
  effect_threads: 3
  stride: 1
  spans_per_checkpoint: 2
  keys_per_query: 1
  tail_records: 6
  tail_bytes: 500
  cached_logs: 2
  entries_to_merge: 100
faults:
- {do: tear, at: disk, nth: 68}
- {do: kill, at: torn, nth: 0}
clients:
- {process: 1, calls: 55}
padding: 1100
