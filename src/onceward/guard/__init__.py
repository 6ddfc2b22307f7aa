"""`Guard`: any function, at most once for each key."""
