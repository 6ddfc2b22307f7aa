title: "What if SQLite appends at the end, wherever that is by now?"
setup: {nodes: {a: {commands: 6}, b: {}}, limits: {tokens: 100}, allowed_paths: [src/**, docs/*.md]}
steps:
  - {do: Issue, writer: A, operation: {name: add-nodes, nodes: [{name: n3, limits: {turns: 20}}]}, expect: permitted}
  - {do: Read, writer: A, expect: ok}
  - {do: Issue, writer: B, operation: {name: escalate}, expect: permitted}
  - {do: Run, writer: B, expect: terminal}
  # Here a kernel with that fault parts from the model, against CAS-1.
  - {do: Run, writer: A, expect: stale-revision}
