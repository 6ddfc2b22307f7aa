title: Counterexample to ONCE-2
simulate: workflows
seed: 1084912562
runs:
- {id: 14a}
nodes:
- {name: a, turns: [calls: [{tool: book, order: "\u167C\x80\U000A9926\x14\x14\U00090783\x140", padding: 300, cents: 900, id: 2, written: as-a-float}]]}
- {name: b, turns: [calls: [{tool: book, order: "\u167C\x80\U000A9926\x14\x14\U00090783\x140", padding: 300, cents: 900, id: 3, written: in-full, is_denied: true}]]}
is_a_workflow: true
