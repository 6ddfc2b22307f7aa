title: Counterexample to MODEL-2
simulate: dialogues
seed: 2520346308
shots: 7
limit: 13
unpriced:
- 1
