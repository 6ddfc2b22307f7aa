title: Counterexample to CALL-2
simulate: workflows
seed: 2573523614
runs:
- {id: a}
nodes:
- {name: a}
- {name: b}
is_a_workflow: true
limits:
  commands: 2
