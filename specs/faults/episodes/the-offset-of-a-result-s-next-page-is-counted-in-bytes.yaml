title: Counterexample to SHOWN-3
simulate: agents
seed: 2794522645
runs:
- {id: 14a}
turns:
- {calls: [{tool: look, order: "\uC309\uE000", result_size: 120000}]}
- {kind: read, number: 1}
- {kind: read-on}
