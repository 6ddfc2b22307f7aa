title: "What if an exhausted subject cannot be stopped?"
setup: {nodes: {a: {commands: 2}, b: {commands: 2}}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}, {id: k, effect_class: idempotent-keyed}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 2, tokens: 1}, value: big}], expect: ok}
  - {do: Record, writer: A, expect: budget-exhausted}
  # Here a kernel with that fault parts from the model, against LIFE-3.
  - {do: Issue, writer: B, operation: {name: stop}, expect: permitted}
