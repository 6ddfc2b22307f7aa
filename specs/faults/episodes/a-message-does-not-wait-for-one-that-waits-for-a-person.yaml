title: Counterexample to TALK-1
simulate: threads
seed: 1
messages:
- {calls: refund}
- {}
