title: "What if dispatch does not look at exhausted budgets?"
setup: {nodes: {a: {turns: 2}, b: {turns: 2}}, limits: {effect_attempts: 2}, allowed_paths: [src/**, docs/*.md]}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: x, paths: [src/deep/a.py, ./docs/a.md]}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, paths: [src/../secrets]}], expect: ok}
  - {do: Record, writer: A, expect: budget-exhausted}
  # Here a kernel with that fault parts from the model, against BUDGET-1.
  - {do: Issue, writer: A, operation: {name: repair, node: a, effects: [{id: r, paths: [src/a.py]}], scope: {node_ids: [a], allowed_paths: [src/*.py]}}, expect: budget-exhausted}
