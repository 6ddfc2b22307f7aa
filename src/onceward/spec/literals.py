"""Hypothesis parses each loaded module for literals to favour.

That takes a second in every process, and makes what a seed draws depend on what is loaded.
"""

from contextlib import AbstractContextManager, nullcontext
from unittest.mock import patch


def without_reading_literals() -> AbstractContextManager[object]:
    """It has no setting for this. A version that does it some other way is left as it is."""
    from hypothesis.internal.conjecture import providers

    names = vars(providers)
    if not names.keys() >= {"Constants", "CONSTANTS_CACHE", "_get_local_constants"}:
        return nullcontext()
    return patch.multiple(providers, _get_local_constants=names["Constants"], CONSTANTS_CACHE={})
