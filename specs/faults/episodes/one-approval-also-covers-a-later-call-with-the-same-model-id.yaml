title: Counterexample to ASK-1
simulate: agents
seed: 3503938478
store: file
sizes:
  page: 3
  operation_page: 2
  rope_run: 2
  cached_subjects: 2
  subject_checkpoint: 2
  large_record: 1
  operation_checkpoint: 3
  stride: 2
  spans_per_checkpoint: 2
  keys_per_query: 2
  tail_records: 6
  tail_bytes: 500
  cached_logs: 1
  entries_to_merge: 24
faults:
- {do: deploy, at: acted, nth: 1}
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [{tool: restock, padding: 5000, cents: 900, id: 1, written: in-full}]}
- {calls: [{tool: refund, order: "\U0010FFFE\u7A43\u7D43\U000A8F09\x1C\x04\u07DE\u11885", padding: 5000, cents: 900, options: 5, id: 1}]}
is_awaited: true
has_an_async_model: true
