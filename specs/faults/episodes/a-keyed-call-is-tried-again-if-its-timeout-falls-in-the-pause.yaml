title: Counterexample to ONCE-1
simulate: services
seed: 2043037166
runs:
- {tool: resend, attempts: [act-and-raise, act-and-raise, act-and-raise]}
