title: Counterexample to STOP-2
simulate: workflows
seed: 1937475046
faults:
- {do: urgent, at: acted, nth: 1}
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {kind: delegate}
nodes:
- {name: b, turns: [{calls: [{tool: take, order: "\0\uB98A\01", padding: 5000, cents: 900, options: 1, written: as-text, attempts: [act-and-raise, refuse]}, {tool: pay, order: "\0\uB98A\02", padding: 5000, cents: 900, options: 2, id: 1, written: in-full}, {tool: pay, order: "\0\uB98A\03", padding: 5000, cents: 900, options: 3, id: 2, written: as-a-float}], text: "\uC309\uE000", number: 700}]}
