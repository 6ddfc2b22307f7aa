title: Counterexample to ONCE-4
simulate: workflows
seed: 3470461256
store: file
faults:
- {do: disconnect, at: calling, nth: 1, ms: 10}
runs:
- {id: a}
- {id: A}
nodes:
- {name: a, turns: [calls: [{tool: remit, order: "\u73A6\U001011FB\v\u1473Q1", padding: 5000, cents: 900, options: 1}]]}
- {name: b, turns: [kind: delegate]}
- {name: c, turns: [kind: cut]}
is_a_workflow: true
is_awaited: true
has_an_async_model: true
