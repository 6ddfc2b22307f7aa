"""Hypothesis parses each loaded module for literals to favour, which takes a second in every process."""

from contextlib import AbstractContextManager
from unittest.mock import patch


def without_reading_literals() -> AbstractContextManager[object]:
    """For draws that are far from any literal. If Hypothesis renames the function, they only take longer."""
    from hypothesis.internal.conjecture import providers

    return patch.object(providers, "_get_local_constants", lambda: providers._local_constants, create=True)
