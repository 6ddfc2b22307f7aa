title: Counterexample to TALK-4
simulate: threads
seed: 3769870913
messages:
- {calls: pay}
- {calls: pay}
