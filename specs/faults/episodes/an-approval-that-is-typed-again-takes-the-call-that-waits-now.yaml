title: Counterexample to ASK-3
simulate: agents
seed: 3503938478
runs:
- {id: rrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrrra}
turns:
- {calls: [tool: refund]}
- {calls: [{tool: refund, order: "\U0010FFFE\u7A43\u7D43\U000A8F09\x1C\x04\u07DE\u11885", padding: 5000, cents: 900, options: 5, id: 1}]}
