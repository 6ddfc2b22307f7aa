title: "What if a housekeeping error after a durable commit is treated as a lost commit?"
layer: driver
setup: {max_turns: 60, overflow_retries: 2, milestones: 12, max_live: 2, max_launches: 30, max_nodes: 5}
steps:
  - {do: Configure, expect: committed}
  - {do: Start, expect: committed}
  - {do: Reply, calls: [allowed], expect: committed}
  # Here a kernel with that fault parts from the model, against REBUILD-1.
  - {do: ToolResults, tokens: 2, expect: committed}
