"""A run's records, and the claims that are written with them."""
