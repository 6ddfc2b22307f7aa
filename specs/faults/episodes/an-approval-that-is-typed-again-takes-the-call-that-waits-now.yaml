title: Counterexample to ASK-3
simulate: agents
seed: 1782687669
faults:
- {do: peer, at: acted, nth: 0}
- {do: peer, at: acted, nth: 0}
runs:
- {id: Qa}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [calls: [{tool: wire, order: '1', cents: 900, options: 1, attempts: [act-and-raise]}, {tool: refund, order: '3', cents: 900, options: 3, id: 2, written: as-a-float, attempts: [exit], is_denied: true}]]}
