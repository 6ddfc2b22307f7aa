"""A function as a tool: its schema, its checks and its result."""
