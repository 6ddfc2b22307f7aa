from onceward.runner import keeping

# Tests leave results behind for stores that never come back. The run need not wait a minute for those.
keeping.GRACE_AT_EXIT = 0
