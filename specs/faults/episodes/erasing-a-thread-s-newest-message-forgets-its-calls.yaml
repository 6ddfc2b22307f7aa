title: Counterexample to TALK-3
simulate: threads
seed: 305729599
messages:
- {calls: pay, then: erase-at-once}
- {calls: pay}
