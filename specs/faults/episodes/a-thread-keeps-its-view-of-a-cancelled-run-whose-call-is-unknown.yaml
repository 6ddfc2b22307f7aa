title: Counterexample to TALK-2
simulate: threads
seed: 3056809862
faults:
- {do: stall, at: acted, nth: 2}
- {do: store-busy, at: writing, nth: 20}
- {do: store-busy, at: writing, nth: 22}
- {do: stall, at: model, nth: 2, ms: 10}
messages:
- {calls: pay, conduct: act-and-raise, then: cancel}
- {calls: pay, is_spent: true}
- {calls: pay, sender: 2}
