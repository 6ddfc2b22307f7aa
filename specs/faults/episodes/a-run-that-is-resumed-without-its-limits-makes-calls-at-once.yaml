title: Counterexample to CALL-2
simulate: agents
seed: 2104543428
faults:
- {do: deploy, at: acted, nth: 1}
runs:
- {id: a}
turns:
- {calls: [{tool: pay, order: "\U0010FFFE\u7A43\u7D43\U000A8F09\x1C\x04\u07DE\u11880", padding: 5000, cents: 900, id: 2, written: in-full, returns: "{\"b\":[1.5,null],\"a\":\"\xE9\"}"}]}
- {calls: [{tool: hold, order: "\U0010FFFE\u7A43\u7D43\U000A8F09\x1C\x04\u07DE\u11880", padding: 5000, cents: 900}, {tool: charge, order: "\U0010FFFE\u7A43\u7D43\U000A8F09\x1C\x04\u07DE\u11885", padding: 5000, cents: 900, options: 5, id: 1, written: as-a-float}, {tool: pay, order: "\U0010FFFE\u7A43\u7D43\U000A8F09\x1C\x04\u07DE\u11880", padding: 5000, cents: 900, id: 2, written: in-full}], number: 1}
limits:
  commands: 3
