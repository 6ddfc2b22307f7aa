"""Conditions on the kernel's decisions, and their agreement with the model, for CrossHair."""
