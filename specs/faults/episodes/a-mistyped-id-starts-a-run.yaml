title: Counterexample to ASK-3
simulate: workflows
seed: 2389065774
sizes:
  page: 1
  operation_page: 5
  cached_subjects: 1
  operation_checkpoint: 2
  span: 5
  stride: 1
  spans_per_checkpoint: 2
  tail_records: 6
  tail_bytes: 500
  cached_logs: 1
  entries_to_merge: 24
faults:
- {do: kill, at: acted, nth: 1, of: pay}
- {do: deploy, at: writing, nth: 1, of: restock}
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
nodes:
- {name: a, turns: [{calls: [{tool: watch, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x140", padding: 300, cents: 900, written: as-text, returns: "{\"b\":[1.5,null],\"a\":\"\xE9\"}"}, {tool: book, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x140", padding: 300, cents: 900, id: 1}, {tool: pay, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x140", padding: 300, cents: 900, id: 2, written: in-full}, {tool: restock, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x140", padding: 300, cents: 900, id: 3, written: as-a-float}], text: "\uC309\U00014520"}]}
- {name: b, turns: [{calls: [{tool: restock, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x140", padding: 300, cents: 900, written: as-a-float, returns: 'null'}, {tool: post, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x146", padding: 300, cents: 900, options: 6, is_denied: true}, {tool: book, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x140", padding: 300, cents: 900, id: 2, written: as-text}], text: "\u167C\x80\U000A9926\u8350\x14\U00090783\x14", number: 700}]}
is_a_workflow: true
operator_is_apart: true
parallel_calls: 2
concurrency: 1
