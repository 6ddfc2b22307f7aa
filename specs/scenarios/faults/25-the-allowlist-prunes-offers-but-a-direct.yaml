title: "What if the allowlist prunes offers, but a direct request skips it?"
setup: {nodes: {a: {turns: 2}, b: {turns: 2}}, limits: {effect_attempts: 1}}
steps:
  - {do: Issue, writer: A, operation: {name: start, node: a}, expect: permitted}
  - {do: Run, writer: A, expect: advanced}
  - {do: Issue, writer: A, operation: {name: fail, node: a, causes: [ambiguous_effect]}, expect: permitted}
  - {do: Run, writer: A, expect: advanced}
  # Here a kernel with that fault parts from the model, against LIFE-2.
  - {do: Issue, writer: A, operation: {name: recover, node: a}, expect: unallowlisted-recovery-transition}
