"""Runs the whole product in real processes on real stores, under a scheduler that a seed decides."""
