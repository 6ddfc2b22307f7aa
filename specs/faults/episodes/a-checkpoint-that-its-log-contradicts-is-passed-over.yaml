title: Counterexample to LOG-4
simulate: agents
seed: 778132193
sizes:
  page: 3
  operation_page: 1
  rope_run: 2
  cached_subjects: 2
  subject_checkpoint: 2
  large_record: 2000
  effect_threads: 3
  span: 3
  stride: 3
  spans_per_checkpoint: 2
  keys_per_query: 1
  tail_bytes: 20000
  entries_to_merge: 100
harms:
- roll-back
runs:
- {id: a}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [mishaps: [crash]]}
