title: Counterexample to STREAM-1
simulate: services
seed: 2516921078
runs:
- {}
- {is_streamed: true, mishaps: [other-text]}
