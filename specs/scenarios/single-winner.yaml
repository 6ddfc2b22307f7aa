title: Two writers plan from one revision, and only one of them commits
rule: CAS-1
steps:
  # Permits cost nothing, so both get one for the same revision.
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: charge}]}, expect: permitted}
  - {do: Issue, writer: B, operation: {name: start, node: b}, expect: permitted}
  - {do: Run, writer: A, expect: calling}
  - {do: Run, writer: B, expect: advanced}
  # A's effect was already under way. It is recorded, but A has lost.
  - {do: Execute, writer: A, reports: [{kind: done, value: ch_1}]}
  - {do: Record, writer: A, expect: cas-conflict}
  # The retry adopts the result. The executor is not called again.
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: charge}]}, expect: permitted}
  - {do: Run, writer: A, expect: {outcome: advanced, values: {charge: ch_1}}}
