title: "What if spent permits are remembered only in memory?"
steps:
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  - {do: Run, writer: B, expect: advanced}
  - {do: Restart, expect: ok}
  # Here a kernel with that fault parts from the model, against PERMIT-4.
  - {do: Run, writer: B, expect: advanced}
