"""What a seed draws does not depend on which modules are loaded."""

import sys
from importlib import import_module

from hypothesis import given, seed, settings
from hypothesis import strategies as st

from onceward.spec.literals import without_reading_literals


def draws():
    drawn = []

    @seed(0)
    @settings(max_examples=200, database=None, deadline=None)
    @given(st.integers(10**6, 2 * 10**6))
    def draw(number):
        drawn.append(number)

    draw()
    return drawn


def test_a_loaded_literal_is_not_favoured(tmp_path, monkeypatch):
    (tmp_path / "with_a_literal.py").write_text("LITERAL = 1_234_321")
    monkeypatch.syspath_prepend(tmp_path)
    with without_reading_literals():
        before = draws()
    monkeypatch.setitem(sys.modules, "with_a_literal", import_module("with_a_literal"))
    assert draws() != before
    with without_reading_literals():
        assert draws() == before
