title: Counterexample to ASK-3
simulate: agents
seed: 3514345258
faults:
- {do: kill, at: acted, nth: 1, of: pay}
runs:
- {id: a}
turns:
- {calls: [{tool: take, attempts: [act-and-raise]}, tool: pay]}
