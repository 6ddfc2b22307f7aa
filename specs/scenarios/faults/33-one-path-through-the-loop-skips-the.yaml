title: "What if one path through the loop skips the budget check?"
layer: driver
setup: {max_tokens: 3, max_wall: 2, milestones: 2}
steps:
  - {do: Configure, expect: committed}
  - {do: Start, at: 1, expect: committed}
  - {do: Reply, truncated: true, expect: committed}
  - {do: Reply, calls: [plan], expect: committed}
  # Here a kernel with that fault parts from the model, against SPEND-1.
  - {do: Reply, calls: [plan], expect: committed}
