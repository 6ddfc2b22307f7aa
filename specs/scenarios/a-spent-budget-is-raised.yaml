title: A spent node goes on once its limit is raised, and a smaller grant that comes late changes nothing
rule: BUDGET-6
setup:
  nodes: {build: {commands: 1}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: build, effects: [{id: make}]}}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done, usage: {commands: 1}}]}
  - {do: Record, writer: A, expect: advanced}
  - {do: Issue, writer: A, operation: {name: perform, node: build, effects: [{id: test}]}, expect: budget-exhausted}
  - {do: Issue, writer: A, operation: {name: raise-limit, node_limits: {build: {commands: 2}}}}
  - {do: Issue, writer: B, operation: {name: raise-limit, node_limits: {build: {commands: 5}}}}
  - {do: Run, writer: B, expect: advanced}
  - {do: Run, writer: A, expect: stale-revision}
  - {do: Issue, writer: A, operation: {name: raise-limit, node_limits: {build: {commands: 2}}}, expect: limit-lowered}
  - {do: Issue, writer: A, operation: {name: perform, node: build, effects: [{id: test}]}, expect: permitted}
