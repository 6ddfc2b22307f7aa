title: Counterexample to KEY-2
simulate: payments
seed: 2651542866
store: memory
payers:
- {}
- {}
attempts:
- act-and-raise
is_awaited: true
