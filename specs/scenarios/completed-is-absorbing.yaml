title: A failure that arrives late does not undo a completed effect
rule: JOURNAL-1
steps:
  - do: Issue
    writer: A
    operation: &send {name: start, node: a, effects: [{id: mail, effect_class: idempotent-keyed}]}
  - {do: Run, writer: A, expect: calling}
  # A's connection drops. It looks dead, and a keyed effect may be repeated, so B takes over.
  - {do: Disconnect, writer: A}
  - {do: Issue, writer: B, operation: *send, expect: permitted}
  - {do: Run, writer: B, expect: calling}
  - {do: Execute, writer: B, reports: [{kind: done, value: sent}]}
  - {do: Record, writer: B, expect: advanced}
  # A comes back with a failure. Its usage is charged, and the effect stays completed.
  - {do: Execute, writer: A, reports: [{kind: failed, usage: {commands: 1}}]}
  - {do: Record, writer: A, expect: cas-conflict}
  - {do: Look, expect: {view: {statuses: {mail: completed}, used: {a: {commands: 1}}}}}
