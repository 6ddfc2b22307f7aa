title: "What if a lost race drops the loser's failure?"
setup: {nodes: {a: {turns: 2}, b: {turns: 2}}, limits: {effect_attempts: 2}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: failed, usage: {commands: 1}}], expect: ok}
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  - {do: Run, writer: B, expect: advanced}
  # Here a kernel with that fault parts from the model, against EFFECT-3.
  - {do: Record, writer: A, expect: cas-conflict}
