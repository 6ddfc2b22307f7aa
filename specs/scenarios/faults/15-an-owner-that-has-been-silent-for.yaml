title: "What if an owner that has been silent for an hour counts as dead?"
setup: {nodes: {a: {commands: 6}, b: {}}, limits: {tokens: 100}, allowed_paths: [src/**, docs/*.md]}
steps:
  - {do: Wait, expect: ok}
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: a0, effect_class: probeable, payload: 💩‮, reserve: {commands: 2, tokens: 1}}]}, expect: permitted}
  # Here a kernel with that fault parts from the model, against JOURNAL-4.
  - {do: Run, writer: A}
