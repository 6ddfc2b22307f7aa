title: "What if preflight forgets that the subject has ended?"
steps:
  - {do: Issue, writer: B, operation: {name: stop}, expect: permitted}
  - {do: Run, writer: B, expect: terminal}
  # Here a kernel with that fault parts from the model, against LIFE-1.
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x}]}, expect: subject-ended}
