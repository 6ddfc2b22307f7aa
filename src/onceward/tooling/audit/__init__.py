"""Reads a real store back, and holds each of its records against the rules."""
