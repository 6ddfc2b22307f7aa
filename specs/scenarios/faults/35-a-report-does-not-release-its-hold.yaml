title: "What if a report does not release its hold?"
setup: {nodes: {a: {commands: 2}, b: {commands: 2}}, limits: {effect_attempts: 1}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x, reserve: {tokens: 2}}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 1}, value: ok}], expect: ok}
  # Here a kernel with that fault parts from the model, against BUDGET-5.
  - {do: Record, writer: A, expect: advanced}
