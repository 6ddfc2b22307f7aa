"""Agents: the operation driver hosted on the authority runtime."""
