"""Hypothesis parses each loaded module for literals to favour.

That takes a second in every process, and makes what a seed draws depend on what is loaded.
"""

from contextlib import AbstractContextManager
from unittest.mock import patch


def without_reading_literals() -> AbstractContextManager[object]:
    """It has no setting for this. Its own few literals are still favoured."""
    from hypothesis.internal.conjecture import providers

    return patch.object(providers, "_get_local_constants", lambda: providers._local_constants, create=True)
