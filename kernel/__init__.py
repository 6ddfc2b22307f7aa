"""The product's decisions: pure functions with no I/O, clock or randomness."""
