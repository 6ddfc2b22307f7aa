title: Counterexample to COST-1
simulate: agents
seed: 3235847868
faults:
- {do: write-unknown, at: written, nth: 6}
runs:
- {id: a}
turns:
- {calls: [tool: charge, tool: book, tool: pay]}
parallel_calls: 1
