title: Counterexample to FEED-1
simulate: feeds
seed: 3494284875
faults:
- {do: reopen, at: ended, nth: 16}
inputs: 19
