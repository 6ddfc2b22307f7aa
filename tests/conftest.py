import gc

from onceward.runner import keeping

# Tests leave results behind for stores that never come back. The run need not wait a minute for those.
keeping.GRACE_AT_EXIT = 0


def pytest_collection_finish():
    """What is loaded by now stays to the end, so the collector need not go through it again and again."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(50_000)
