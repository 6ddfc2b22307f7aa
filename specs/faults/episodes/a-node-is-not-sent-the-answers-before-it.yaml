title: Counterexample to FLOW-1
simulate: workflows
seed: 1084912562
runs:
- {id: 14a}
nodes:
- {name: a}
- {name: b}
- {name: c, after: [a, b]}
is_a_workflow: true
