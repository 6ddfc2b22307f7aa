title: "What if a second plan after a discarded one is accepted?"
layer: driver
setup: {max_tail: 3}
steps:
  - {do: Configure, via: prepare, expect: prepared}
  # Here a kernel with that fault parts from the model, against POISON-1.
  - {do: Cancel, via: plan, expect: transaction_conflict}
