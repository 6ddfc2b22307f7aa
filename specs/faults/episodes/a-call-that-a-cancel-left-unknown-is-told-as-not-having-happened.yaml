title: Counterexample to TALK-2
simulate: threads
seed: 2442099393
messages:
- {calls: pay, conduct: act-and-raise, then: cancel}
- {}
