"""The outside world of each kind of episode: its callers and operators, who keep the ledger."""
