title: Counterexample to STREAM-1
simulate: services
seed: 1057362590
runs:
- {is_streamed: true, mishaps: [other-text]}
