title: Counterexample to ASK-5
simulate: payments
seed: 3723302488
payers:
- {cents: 9000, has_a_sibling: true, answers: [edit], signs: [3]}
