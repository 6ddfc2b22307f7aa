title: Counterexample to ASK-1
simulate: agents
seed: 1095986494
faults:
- {do: deploy, at: model, nth: 1}
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrr14ua}
turns:
- {calls: [tool: added]}
