title: Counterexample to FEED-1
simulate: feeds
seed: 1951342305
inputs: 14
is_a_workflow: true
