"""What is built on the engine: audit, book, conform, diff, mutants, prove and the simulation."""
