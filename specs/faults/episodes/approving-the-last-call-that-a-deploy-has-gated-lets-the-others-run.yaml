title: Counterexample to ASK-1
simulate: agents
seed: 2050498029
sizes:
  page: 2
  rope_run: 4
  large_record: 1
  operation_checkpoint: 2
  effect_threads: 2
  span: 2
  keys_per_query: 2
  tail_records: 6
  tail_bytes: 500
  cached_logs: 1
  entries_to_merge: 100
faults:
- {do: deploy, at: model, nth: 1}
- {do: peer, at: model, nth: 0, ms: 10}
runs:
- {id: a}
turns:
- {calls: [tool: pay, {tool: added, cents: 900, written: in-full}]}
