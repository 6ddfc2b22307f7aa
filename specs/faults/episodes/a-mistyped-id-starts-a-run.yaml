title: Counterexample to ONCE-4
simulate: workflows
seed: 1443424580
store: file
faults:
- {do: kill, at: acted, nth: 1, of: book}
ends_in_a_power_cut: true
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
nodes:
- {name: a, turns: [calls: [{tool: hold, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x140", padding: 300, cents: 900, written: as-text, returns: "{\"b\":[1.5,null],\"a\":\"\xE9\"}"}, {tool: book, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x140", padding: 300, cents: 900, id: 1}, {tool: pay, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x143", padding: 300, cents: 900, options: 3, id: 2, written: in-full}, {tool: restock, order: "\u167C\x16\U000A9926\u8350\x14\U00090783\x140", padding: 300, cents: 900, id: 3, written: as-a-float}]]}
is_a_workflow: true
parallel_calls: 2
