title: Counterexample to ASK-3
simulate: agents
seed: 3641769067
sizes:
  page: 1
  operation_page: 1
  cached_subjects: 2
  subject_checkpoint: 7
  effect_threads: 1
  span: 2
  stride: 2
  keys_per_query: 1
  tail_records: 3
  tail_bytes: 20000
  cached_logs: 2
  entries_to_merge: 1000
faults:
- {do: kill, at: acted, nth: 1}
- {do: kill, at: written, nth: 2, of: take}
- {do: kill, at: disk, nth: 15}
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [{tool: take, order: '6', padding: 5000, cents: 900, options: 6, written: in-full}]}
- {calls: [{tool: take, order: '8', padding: 5000, cents: 900, options: 1, attempts: [raise, act-and-raise]}, {tool: pay, order: '0', padding: 5000, cents: 900, id: 2, written: as-a-float, returns: '[]', is_denied: true}], text: "\x19", number: 700}
