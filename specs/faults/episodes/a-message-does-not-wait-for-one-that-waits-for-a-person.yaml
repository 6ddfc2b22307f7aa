title: Counterexample to TALK-1
simulate: threads
seed: 2991385542
messages:
- {calls: refund}
- {}
