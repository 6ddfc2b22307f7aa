title: Counterexample to FINISH-2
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
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [{tool: hold, cents: 900, written: as-a-float}, {tool: take, order: '0', padding: 5000, cents: 900}, {tool: pay, order: '0', padding: 5000, cents: 900, id: 2, written: as-text, returns: 'false', is_denied: true}, {tool: hold, order: '4', padding: 5000, cents: 900, options: 4, id: 3, written: in-full}]}
- {calls: [{tool: pay, order: '5', padding: 5000, cents: 900, options: 5, written: as-text}, {tool: take, order: '6', padding: 5000, cents: 900, options: 6, written: in-full}]}
