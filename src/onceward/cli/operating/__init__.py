"""An operator's view of a store, and answers to what waits."""
