title: "What if planning moves the focus before the commit?"
layer: driver
setup: {bare: true}
steps:
  - {do: Configure, via: plan, expect: prepared}
  - {do: NoteCommitted, expect: committed}
  # Here a kernel with that fault parts from the model, against FOCUS-1.
  - {do: Start, via: plan, expect: prepared}
