title: Counterexample to SHOWN-2
simulate: agents
seed: 1007713002
runs:
- {id: a}
turns:
- {calls: [{tool: ship, order: "\uC309\uE0001", cents: 900, options: 1, written: as-text, result_size: 4000}], mishaps: [empty], text: "\u73A6\U001011FB\v\u1473Q"}
- {kind: read, mishaps: [overflow], text: "\U0010FFFE\u7A43\u7D43\U000A8F09\x1C\x04\u07DE\u1188", number: 700}
- {kind: read-on, mishaps: [overflow], text: "\0\uB98A\u346314\uB98A\U000FEC15\0", number: 1}
