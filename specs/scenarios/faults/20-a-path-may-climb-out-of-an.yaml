title: "What if a path may climb out of an allowed folder?"
setup: {nodes: {a: {turns: 2}, b: {turns: 2}}, limits: {effect_attempts: 2}, allowed_paths: [src/**, docs/*.md]}
steps:
  # Here a kernel with that fault parts from the model, against BUDGET-1.
  - {do: Issue, writer: B, operation: {name: start, node: b, effects: [{id: y, paths: [src/a.py, src/../secrets]}]}, expect: budget-exhausted}
