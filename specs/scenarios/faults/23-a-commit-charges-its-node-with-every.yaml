title: "What if a commit charges its node with every node's carry-over?"
setup: {nodes: {a: {commands: 2}, b: {commands: 2}}, limits: {effect_attempts: 1}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: q, effect_class: probeable}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 1}, value: ok}], expect: ok}
  - {do: Disconnect, writer: A, expect: ok}
  - {do: Record, writer: A, expect: ticket-lost}
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  # Here a kernel with that fault parts from the model, against CARRY-2.
  - {do: Run, writer: B, expect: advanced}
