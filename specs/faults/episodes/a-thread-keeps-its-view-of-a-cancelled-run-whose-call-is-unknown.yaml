title: Counterexample to TALK-2
simulate: threads
seed: 3056809862
messages:
- {calls: pay, conduct: act-and-raise, then: cancel}
- {}
- {}
