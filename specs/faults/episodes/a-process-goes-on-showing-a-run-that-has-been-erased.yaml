title: Counterexample to TALK-4
simulate: threads
seed: 3364114141
messages:
- {then: erase}
- {}
- {}
