title: "What if a call whose arguments do not parse skips the approval gate?"
layer: driver
setup: {max_turns: 2}
steps:
  - {do: Configure, expect: committed}
  - {do: Start, expect: committed}
  # Here a kernel with that fault parts from the model, against GATE-1.
  - {do: Reply, calls: [asked, garbled, allowed]}
