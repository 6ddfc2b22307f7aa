title: After a crash, only a person can say whether an irreversible effect happened
steps:
  - {do: Issue, writer: A, operation: &refund {name: start, node: a, effects: [{id: refund}]}}
  - {do: Run, writer: A, expect: calling}
  - {do: Execute, writer: A, reports: [{kind: done}]}
  # The money has moved, and the only process that knew is gone.
  - {do: Crash, writer: A}
  - {do: Look, expect: {view: {phases: {a: interrupted}, statuses: {refund: unknown}}}}
  - {do: Issue, writer: B, operation: *refund, expect: reconciliation-required}
  - {do: Issue, writer: B, operation: {name: decide, node: a, effect_id: refund, happened: true, value: re_1}}
  - {do: Run, writer: B, expect: advanced}
  - {do: Issue, writer: B, operation: *refund, expect: permitted}
  - {do: Run, writer: B, expect: {outcome: advanced, values: {refund: re_1}}}
