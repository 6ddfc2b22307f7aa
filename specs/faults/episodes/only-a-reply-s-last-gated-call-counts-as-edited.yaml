title: Counterexample to ASK-5
simulate: payments
seed: 813146504
payers:
- {cents: 9000, has_a_sibling: true, answers: [edit], signs: [3]}
