"""A kernel for operations that must not happen twice."""
