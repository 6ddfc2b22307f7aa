title: Counterexample to GUARD-1
simulate: guards
seed: 144633274
sizes:
  page: 2
  operation_page: 5
  subject_checkpoint: 7
  large_record: 2000
  operation_checkpoint: 7
  effect_threads: 3
  span: 5
  stride: 1
  keys_per_query: 2
  tail_records: 2
  cached_logs: 2
  entries_to_merge: 100
faults:
- {do: kill, at: acted, nth: 1, ms: 10, of: wire}
- {do: power-cut, at: disk, nth: 1, of: pay}
keys:
- {function: wire, note: '{}', attempts: [raise, refuse, act-and-raise]}
- {function: pay, amounts: [900, 901], value: '{}'}
callers:
- 1
- 2
