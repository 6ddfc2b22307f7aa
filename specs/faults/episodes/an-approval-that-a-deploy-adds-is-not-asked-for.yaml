title: Counterexample to ASK-1
simulate: agents
seed: 2050498029
faults:
- {do: deploy, at: model, nth: 1}
runs:
- {id: a}
turns:
- {calls: [tool: pay]}
