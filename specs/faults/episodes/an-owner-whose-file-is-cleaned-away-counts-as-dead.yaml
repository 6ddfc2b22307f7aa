title: Counterexample to LOG-3
simulate: logs
seed: 1911249249
sizes:
  page: 1
  operation_page: 5
  cached_subjects: 1
  subject_checkpoint: 2
  large_record: 1
  effect_threads: 2
  spans_per_checkpoint: 2
  keys_per_query: 1
  tail_records: 3
  tail_bytes: 20000
  cached_logs: 1
  entries_to_merge: 100
faults:
- {do: clean-owners, at: writing, nth: 1, ms: 10}
- {do: clean-owners, at: writing, nth: 2, ms: 10}
- {do: clean-owners, at: writing, nth: 3, ms: 10}
- {do: clean-owners, at: writing, nth: 4, ms: 10}
- {do: clean-owners, at: writing, nth: 5, ms: 10}
- {do: clean-owners, at: writing, nth: 6, ms: 10}
- {do: clean-owners, at: writing, nth: 7, ms: 10}
- {do: clean-owners, at: writing, nth: 8, ms: 10}
- {do: clean-owners, at: writing, nth: 9, ms: 10}
- {do: clean-owners, at: writing, nth: 10, ms: 10}
- {do: clean-owners, at: writing, nth: 11, ms: 10}
- {do: clean-owners, at: writing, nth: 12, ms: 10}
- {do: clean-owners, at: writing, nth: 13, ms: 10}
- {do: clean-owners, at: writing, nth: 14, ms: 10}
- {do: clean-owners, at: writing, nth: 15, ms: 10}
- {do: clean-owners, at: writing, nth: 16, ms: 10}
- {do: clean-owners, at: writing, nth: 17, ms: 10}
- {do: clean-owners, at: writing, nth: 18, ms: 10}
- {do: clean-owners, at: writing, nth: 19, ms: 10}
- {do: clean-owners, at: writing, nth: 20, ms: 10}
- {do: clean-owners, at: writing, nth: 21, ms: 10}
- {do: clean-owners, at: writing, nth: 22, ms: 10}
- {do: clean-owners, at: writing, nth: 23, ms: 10}
has_strangers: true
clients:
- {process: 1, calls: 55}
- {process: 2, calls: 55}
logs: 2
keys: 8
