"""Reduces each class of input to moves of the gate, the task table and the context memory."""
