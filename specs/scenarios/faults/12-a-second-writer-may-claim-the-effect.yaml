title: "What if a second writer may claim the effect that the first is running?"
setup: {nodes: {a: {commands: 2}, b: {commands: 2}}, limits: {effect_attempts: 1}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x, reserve: {tokens: 2}}]}, expect: permitted}
  - {do: Issue, writer: B, operation: {name: start, node: a, effects: [{id: x, reserve: {tokens: 2}}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  # Here a kernel with that fault parts from the model, against EFFECT-1.
  - {do: Run, writer: B, expect: effect-in-flight}
