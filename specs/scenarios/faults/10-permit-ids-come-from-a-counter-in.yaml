title: "What if permit ids come from a counter in memory?"
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}]}, expect: permitted}
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  # Here a kernel with that fault parts from the model, against PERMIT-1.
  - {do: Run, writer: B, expect: advanced}
