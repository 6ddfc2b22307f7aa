title: Counterexample to MODEL-1
simulate: dialogues
seed: 1350748280
shots: 5
