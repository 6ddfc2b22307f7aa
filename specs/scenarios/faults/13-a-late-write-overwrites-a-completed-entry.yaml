title: "What if a late write overwrites a completed entry?"
setup: {nodes: {a: {commands: 2}, b: {commands: 2}}, limits: {effect_attempts: 1}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x, reserve: {tokens: 2}}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: raised}], expect: ok}
  - {do: Disconnect, writer: A, expect: ok}
  - {do: Issue, writer: B, operation: {name: decide, node: a, effect_id: x, happened: true, value: ruled}, expect: permitted}
  - {do: Run, writer: B, expect: advanced}
  # Here a kernel with that fault parts from the model, against JOURNAL-1.
  - {do: Record, writer: A, expect: irreversible-ambiguous}
