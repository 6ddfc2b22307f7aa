title: Counterexample to TALK-3
simulate: threads
seed: 596144978
messages:
- {calls: pay}
- {calls: pay}
