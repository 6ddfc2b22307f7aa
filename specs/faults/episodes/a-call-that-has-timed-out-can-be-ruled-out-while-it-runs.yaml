title: Counterexample to LATE-1
simulate: services
seed: 1337374580
runs:
- {tool: wire, slow: [0]}
