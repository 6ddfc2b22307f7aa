title: Counterexample to TALK-4
simulate: threads
seed: 3405602738
messages:
- {}
- {calls: read_result}
