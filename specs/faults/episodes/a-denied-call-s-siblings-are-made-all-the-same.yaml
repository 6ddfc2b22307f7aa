title: Counterexample to ASK-2
simulate: agents
seed: 962970078
runs:
- {id: a}
turns:
- {calls: [{tool: pay, order: '1', cents: 900, options: 1, written: as-text, returns: "{\"b\":[1.5,null],\"a\":\"\xE9\"}"}, {tool: refund, order: '4', cents: 900, options: 4, id: 3, written: as-a-float, is_denied: true}]}
