title: One job is delivered to two workers, and its permit is spent once
rule: PERMIT-1
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a, effects: [{id: charge}]}, expect: permitted}
  - {do: Share, writer: B, peer: A}
  - {do: Run, writer: A, expect: calling}
  # The permit is not spent yet. It is A's ticket that keeps B out.
  - {do: Run, writer: B, expect: effect-in-flight}
  - {do: Execute, writer: A, reports: [{kind: done, value: ch_1}]}
  - {do: Record, writer: A, expect: {outcome: advanced, receipt: new}}
  # Now it is spent, for good. B is given A's receipt and result.
  - {do: Restart}
  - {do: Run, writer: B, expect: {committed: false, receipt: first, values: {charge: ch_1}}}
