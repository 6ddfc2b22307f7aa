title: Counterexample to GUARD-4
simulate: guards
seed: 2741774697
faults:
- {do: deploy, at: acted, nth: 1}
keys:
- {function: credit, attempts: [exit]}
- {function: credit}
- {function: credit}
callers:
- 1
