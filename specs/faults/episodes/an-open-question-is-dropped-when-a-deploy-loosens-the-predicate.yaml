title: Counterexample to ASK-4
simulate: payments
seed: 3649458605
faults:
- {do: deploy, at: asked, nth: 1}
payers:
- {cents: 9000}
