title: "What if a subject whose records are gone is created afresh?"
steps:
  # Here a kernel with that fault parts from the model, against CAS-4.
  - {do: Misuse, how: lost-head, expect: authority-head-not-found}
