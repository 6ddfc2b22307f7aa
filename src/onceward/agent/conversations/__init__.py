"""What the runs of one thread see of each other, and how a thread is read back and erased."""
