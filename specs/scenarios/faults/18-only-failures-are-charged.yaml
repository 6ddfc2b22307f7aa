title: "What if only failures are charged?"
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 1}, value: ok}], expect: ok}
  # Here a kernel with that fault parts from the model, against BUDGET-3.
  - {do: Record, writer: A, expect: advanced}
