title: Counterexample to FINISH-2
simulate: services
seed: 4230712563
runs:
- {tool: refund}
- {tool: refund}
is_a_workflow: true
