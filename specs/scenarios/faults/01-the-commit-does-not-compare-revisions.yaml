title: "What if the commit does not compare revisions?"
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 1}, value: ok}], expect: ok}
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  - {do: Run, writer: B, expect: advanced}
  # Here a kernel with that fault parts from the model, against CAS-1.
  - {do: Record, writer: A, expect: cas-conflict}
