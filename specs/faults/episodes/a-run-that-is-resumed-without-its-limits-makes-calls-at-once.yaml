title: Counterexample to CALL-2
simulate: agents
seed: 4008980489
faults:
- {do: deploy, at: model, nth: 1}
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [tool: take, tool: look]}
limits:
  wall_time_minutes: 900
