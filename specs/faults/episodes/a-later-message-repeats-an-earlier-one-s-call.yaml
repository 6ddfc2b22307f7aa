title: Counterexample to TALK-3
simulate: threads
seed: 2442099393
messages:
- {calls: pay}
- {calls: pay}
