title: "What if the next effect is started although the subject was stopped?"
setup: {nodes: {a: {commands: 2}, b: {commands: 2}}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}, {id: k, effect_class: idempotent-keyed}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 1}, value: ok}], expect: ok}
  - {do: Issue, writer: B, operation: {name: stop}, expect: permitted}
  - {do: Run, writer: B, expect: terminal}
  # Here a kernel with that fault parts from the model, against EFFECT-2.
  - {do: Record, writer: A, expect: cas-conflict}
