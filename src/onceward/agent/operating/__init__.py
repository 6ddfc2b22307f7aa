"""What an operator sees of a run, and how their answers are recorded."""
