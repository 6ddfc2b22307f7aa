title: Counterexample to FINISH-2
simulate: services
seed: 508779352
runs:
- {tool: refund}
- {tool: refund}
is_a_workflow: true
