title: "What if a node whose effect failed can never be recovered?"
setup: {nodes: {a: {commands: 6}, b: {}}, limits: {tokens: 100}, allowed_paths: [src/**, docs/*.md]}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: b, effects: [{id: "'b0\"%_", effect_class: idempotent-keyed, payload: 💩‮}]}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: failed, usage: {tokens: 3}}], expect: ok}
  - {do: Record, writer: A, expect: effect-failed}
  # Here a kernel with that fault parts from the model, against LIFE-5.
  - {do: Issue, writer: A, operation: {name: repair, node: b, effects: [{id: é b1/.., effect_class: compensatable, payload: "'; DROP TABLE records; --"}], scope: {node_ids: [b], allowed_paths: [src/**]}}}
