"""Holds the kernel against the model: by exploring, by fuzzing and by proving."""
