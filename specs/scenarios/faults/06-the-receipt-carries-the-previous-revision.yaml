title: "What if the receipt carries the previous revision?"
steps:
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  # Here a kernel with that fault parts from the model, against CAS-3.
  - {do: Run, writer: B, expect: advanced}
