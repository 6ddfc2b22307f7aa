"""What users do in an episode. Each workload draws a script, plays it, and keeps the ledger."""
