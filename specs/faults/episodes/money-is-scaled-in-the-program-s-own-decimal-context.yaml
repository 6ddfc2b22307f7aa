title: Counterexample to MODEL-2
simulate: dialogues
seed: 1350748280
