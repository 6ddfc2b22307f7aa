title: Counterexample to ASK-2
simulate: agents
seed: 2376663833
runs:
- {id: a}
turns:
- {calls: [tool: added, {tool: refund, cents: 900, options: 3, id: 2, written: as-text}]}
