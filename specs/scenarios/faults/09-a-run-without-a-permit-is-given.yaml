title: "What if a run without a permit is given one?"
setup: {nodes: {a: {commands: 6}, b: {}}, limits: {tokens: 100}, allowed_paths: [src/**, docs/*.md]}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a}, expect: permitted}
  - {do: Run, writer: A, expect: advanced}
  - {do: Issue, writer: B, operation: {name: perform, node: a, effects: [{id: a0, effect_class: probeable, payload: 💩‮, reserve: {commands: 2, tokens: 1}}]}, expect: permitted}
  # Here a kernel with that fault parts from the model, against PERMIT-2.
  - {do: Tamper, writer: B, how: none, expect: auto-mint-disabled}
