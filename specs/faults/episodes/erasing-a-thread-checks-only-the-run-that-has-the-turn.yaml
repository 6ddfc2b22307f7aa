title: Counterexample to FINISH-2
simulate: threads
seed: 1019590011
messages:
- {}
- {calls: pay, conduct: act-and-raise, then: cancel}
- {then: erase-thread-at-once}
