"""For each of the driver's effects, what starts it and resolves it."""
