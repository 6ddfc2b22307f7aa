title: Counterexample to CALL-2
simulate: agents
seed: 885605760
runs:
- {id: a}
turns:
- {calls: [tool: pack, {tool: pack, options: 6}]}
limits:
  commands: 2
