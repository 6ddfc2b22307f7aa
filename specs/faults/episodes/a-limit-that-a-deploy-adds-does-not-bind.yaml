title: Counterexample to GUARD-4
simulate: guards
seed: 2339587112
faults:
- {do: deploy, at: acted, nth: 1}
keys:
- {function: credit}
- {function: credit}
- {function: credit}
- {function: credit}
callers:
- 1
