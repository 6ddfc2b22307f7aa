"""What each action does. Start at `step` in transaction.py."""
