title: Counterexample to DOUBT-2
simulate: workflows
seed: 2698856322
faults:
- {do: urgent, at: calling, nth: 1, ms: 10, of: charge}
- {do: kill, at: acted, nth: 0, of: charge}
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {kind: delegate}
nodes:
- {name: a}
- {name: b, turns: [calls: [{tool: charge, order: "\U0003A187\U00053DBC\u29BD0", cents: 900, id: 1, written: in-full}, {tool: pay, order: "\U0003A187\U00053DBC\u29BD5", cents: 900, options: 5, id: 2, written: in-full}]]}
