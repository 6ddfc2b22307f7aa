"""What a change to the model does, found by exploring it beside the model at a git revision."""
