title: Counterexample to CALL-2
simulate: agents
seed: 1782687669
faults:
- {do: peer, at: acted, nth: 0}
runs:
- {id: Qa}
turns:
- {kind: delegate}
nodes:
- {name: a, turns: [calls: [{tool: wire, order: '1', cents: 900, options: 1, attempts: [act-and-raise]}], {calls: [{tool: pay, order: '4', cents: 900, options: 4, written: in-full, returns: "{\"b\":[1.5,null],\"a\":\"\xE9\"}"}, {tool: look, order: '0', cents: 900, is_denied: true}], mishaps: [empty, empty]}]}
parallel_calls: 1
