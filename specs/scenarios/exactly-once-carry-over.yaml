title: What the loser of a race spent is charged once, and to its own node
rule: CARRY-1
setup:
  nodes: {a: {commands: 2}, b: {}}
steps:
  - {do: Issue, writer: A, operation: &build {name: start, node: a, effects: [{id: build}]}}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 2}}]}
  - {do: Issue, writer: B, operation: {name: start, node: b}}
  - {do: Run, writer: B, expect: advanced}
  - {do: Record, writer: A, expect: cas-conflict}
  # No commit has charged it, but it counts as used, even after a restart.
  - {do: Restart}
  - {do: Look, expect: {view: {carry: {a: {commands: 2}, b: {}}}}}
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: more}]}, expect: budget-exhausted}
  # Adopting needs no budget, so the loser still gets the result that it paid for.
  - {do: Issue, writer: A, operation: *build, expect: permitted}
  - {do: Run, writer: A, expect: advanced}
  - {do: Look, expect: {view: {carry: {a: {}}, used: {a: {commands: 2, turns: 1}}}}}
