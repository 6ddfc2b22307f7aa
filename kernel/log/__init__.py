"""One sealed chain, for the logs of subjects, of runs and of driver operations."""
