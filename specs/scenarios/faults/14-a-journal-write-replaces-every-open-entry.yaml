title: "What if a journal write replaces every open entry with its own?"
setup: {nodes: {a: {turns: 3}, b: {turns: 3}}, limits: {effect_attempts: 1}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a}, expect: permitted}
  - {do: Run, writer: A, expect: advanced}
  - {do: Issue, writer: A, operation: {name: perform, node: a, effects: [{id: x}, {id: p, effect_class: pure}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Issue, writer: B, operation: {name: start, node: b, effects: [{id: y}]}, expect: permitted}
  # Here a kernel with that fault parts from the model, against JOURNAL-3.
  - {do: Run, writer: B, expect: calling}
