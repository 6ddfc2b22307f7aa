title: Counterexample to DOUBT-2
simulate: workflows
seed: 2397537361
faults:
- {do: urgent, at: calling, nth: 1, ms: 10}
- {do: kill, at: acted, nth: 0, of: charge}
runs:
- {id: a}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [{calls: [{tool: charge, order: "\u167C\x80\U000A9926\x14\x14\U00090783\x141", padding: 5000, cents: 900, options: 1, written: as-a-float}, {tool: pay, order: "\u167C\x80\U000A9926\x14\x14\U00090783\x142", padding: 5000, cents: 900, options: 2, id: 1, written: as-text}, {tool: charge, order: "\u167C\x80\U000A9926\x14\x14\U00090783\x143", padding: 5000, cents: 900, options: 3, id: 2, written: in-full}], text: "\u167C\x16\U000A9926\u8350\x14\U00090783\x14", number: 700}]}
parallel_calls: 2
