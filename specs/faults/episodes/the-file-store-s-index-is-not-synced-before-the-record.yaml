title: Counterexample to FIND-1
simulate: erasures
seed: 2978209043
store: file
ends_in_a_power_cut: true
