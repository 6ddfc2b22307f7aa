"""What each action does. Start at machine.py. A refusal is a value; an exception is a bug."""
