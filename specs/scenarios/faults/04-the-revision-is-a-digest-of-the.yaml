title: "What if the revision is a digest of the nodes alone, so it can return?"
steps:
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  - {do: Run, writer: B, expect: advanced}
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}]}, expect: permitted}
  - {do: Issue, writer: B, operation: {name: stop}, expect: permitted}
  # Here a kernel with that fault parts from the model, against CAS-2.
  - {do: Run, writer: B, expect: terminal}
