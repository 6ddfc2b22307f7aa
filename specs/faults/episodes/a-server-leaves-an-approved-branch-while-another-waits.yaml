title: Counterexample to FINISH-2
simulate: services
seed: 3388221082
runs:
- {tool: refund}
- {tool: refund}
is_a_workflow: true
