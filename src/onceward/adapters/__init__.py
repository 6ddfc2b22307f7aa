"""onceward's own specs, and its product behind the engine's adapter interface."""
