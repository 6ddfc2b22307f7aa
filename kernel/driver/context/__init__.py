"""The context memory: what the model is shown, what the host holds instead, and how room is made."""
