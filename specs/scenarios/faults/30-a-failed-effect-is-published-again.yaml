title: "What if a failed effect is published again?"
layer: driver
setup: {max_tokens: 1, milestones: 1}
steps:
  - {do: Configure, expect: committed}
  - {do: Start, expect: committed}
  - {do: Reply, calls: [asked], expect: committed}
  - {do: Approval, approved: [asked], expect: committed}
  # Here a kernel with that fault parts from the model, against RESOLVE-3.
  - {do: Failed, kind: execute_tools, cause: transport_exhausted, retryable: true, expect: committed}
