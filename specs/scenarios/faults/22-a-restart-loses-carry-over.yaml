title: "What if a restart loses carry-over?"
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 1}, value: ok}], expect: ok}
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  - {do: Run, writer: B, expect: advanced}
  - {do: Record, writer: A, expect: cas-conflict}
  # Here a kernel with that fault parts from the model, against CARRY-1.
  - {do: Restart, expect: ok}
