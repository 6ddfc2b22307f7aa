title: "What if holding a ticket excuses a stale revision?"
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 1}, value: ok}], expect: ok}
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  - {do: Run, writer: B, expect: advanced}
  # Here a kernel with that fault parts from the model, against JOURNAL-4.
  - {do: Record, writer: A, expect: cas-conflict}
