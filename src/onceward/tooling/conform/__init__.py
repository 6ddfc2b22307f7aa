"""Holds any backend against the backend contract and against the model."""
