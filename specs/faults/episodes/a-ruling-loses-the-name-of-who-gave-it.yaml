title: Counterexample to ASK-6
simulate: payments
seed: 2651542866
payers:
- {}
attempts:
- raise
