title: Counterexample to LOG-2
simulate: logs
seed: 2822979655
store: file
sizes:
  page: 3
  operation_page: 2
  rope_run: 3
  cached_subjects: 2
  subject_checkpoint: 7
  large_record: 2000
  operation_checkpoint: 7
  span: 2
  spans_per_checkpoint: 2
  tail_records: 6
  tail_bytes: 500
  cached_logs: 1
  entries_to_merge: 1000
faults:
- {do: tear, at: disk, nth: 1, ms: 10}
- {do: tear, at: disk, nth: 2, ms: 10}
- {do: tear, at: disk, nth: 3, ms: 10}
- {do: tear, at: disk, nth: 4, ms: 10}
- {do: tear, at: disk, nth: 5, ms: 10}
- {do: tear, at: disk, nth: 6, ms: 10}
- {do: tear, at: disk, nth: 7, ms: 10}
- {do: tear, at: disk, nth: 8, ms: 10}
- {do: tear, at: disk, nth: 9, ms: 10}
- {do: tear, at: disk, nth: 10, ms: 10}
- {do: tear, at: disk, nth: 11, ms: 10}
- {do: tear, at: disk, nth: 12, ms: 10}
- {do: tear, at: disk, nth: 13, ms: 10}
- {do: tear, at: disk, nth: 14, ms: 10}
- {do: tear, at: disk, nth: 15, ms: 10}
- {do: tear, at: disk, nth: 16, ms: 10}
- {do: tear, at: disk, nth: 17, ms: 10}
- {do: tear, at: disk, nth: 18, ms: 10}
- {do: tear, at: disk, nth: 19, ms: 10}
- {do: tear, at: disk, nth: 20, ms: 10}
- {do: tear, at: disk, nth: 21, ms: 10}
- {do: tear, at: disk, nth: 22, ms: 10}
- {do: tear, at: disk, nth: 23, ms: 10}
- {do: tear, at: disk, nth: 24, ms: 10}
- {do: tear, at: disk, nth: 25, ms: 10}
- {do: tear, at: disk, nth: 26, ms: 10}
- {do: tear, at: disk, nth: 27, ms: 10}
- {do: tear, at: disk, nth: 28, ms: 10}
- {do: tear, at: disk, nth: 29, ms: 10}
- {do: tear, at: disk, nth: 30, ms: 10}
- {do: tear, at: disk, nth: 31, ms: 10}
- {do: tear, at: disk, nth: 32, ms: 10}
- {do: tear, at: disk, nth: 33, ms: 10}
- {do: tear, at: disk, nth: 34, ms: 10}
- {do: tear, at: disk, nth: 35, ms: 10}
- {do: tear, at: disk, nth: 36, ms: 10}
- {do: tear, at: disk, nth: 37, ms: 10}
- {do: tear, at: disk, nth: 38, ms: 10}
- {do: tear, at: disk, nth: 39, ms: 10}
- {do: tear, at: disk, nth: 40, ms: 10}
- {do: tear, at: disk, nth: 41, ms: 10}
- {do: tear, at: disk, nth: 42, ms: 10}
- {do: tear, at: disk, nth: 43, ms: 10}
- {do: tear, at: disk, nth: 44, ms: 10}
- {do: tear, at: disk, nth: 45, ms: 10}
- {do: tear, at: disk, nth: 46, ms: 10}
- {do: tear, at: disk, nth: 47, ms: 10}
- {do: tear, at: disk, nth: 48, ms: 10}
- {do: tear, at: disk, nth: 49, ms: 10}
- {do: tear, at: disk, nth: 50, ms: 10}
- {do: tear, at: disk, nth: 51, ms: 10}
- {do: tear, at: disk, nth: 52, ms: 10}
- {do: tear, at: disk, nth: 53, ms: 10}
- {do: tear, at: disk, nth: 54, ms: 10}
- {do: tear, at: disk, nth: 55, ms: 10}
- {do: tear, at: disk, nth: 56, ms: 10}
- {do: tear, at: disk, nth: 57, ms: 10}
- {do: tear, at: disk, nth: 58, ms: 10}
- {do: tear, at: disk, nth: 59, ms: 10}
- {do: tear, at: disk, nth: 60, ms: 10}
- {do: tear, at: disk, nth: 61, ms: 10}
has_strangers: true
clients:
- {process: 2, calls: 40}
- {process: 1, calls: 40, backend: 1}
keys: 8
