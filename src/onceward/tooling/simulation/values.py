"""Texts and JSON values for episodes, which Hypothesis draws from the whole of each domain."""

import json
from functools import cache
from random import Random
from typing import Any

# Hypothesis favours the literals of whichever modules are loaded, so a seed would differ between installs.
# None of them is this large.
_FAR = 3**50
_LONG = (0, 0, 0, 70, 300, 1100, 5000)


class Values:
    def __init__(self, random: Random, name: str):
        self._random, self._drawn = random, _draw(name)

    def text(self) -> str:
        return self._random.choice(self._drawn)[0]

    def json(self) -> str:
        return json.dumps(self._random.choice(self._drawn)[1], sort_keys=True)

    def name(self) -> str:
        """One that can be copied from a screen."""
        visible = [it for it in self.text() if it.isprintable() and not it.isspace() and it < "\u0300"]
        return "".join(visible)

    def padding(self, most: int = 10**6) -> int:
        """The length of what two texts share before they differ."""
        return min(self._random.choice(_LONG), most)


@cache
def _draw(name: str) -> list[tuple[str, Any]]:
    # Not at the top: a process that plays episodes is the quicker to fork without it.
    from hypothesis import HealthCheck, Phase, given, seed, settings
    from hypothesis import strategies as st

    from onceward.spec.literals import without_reading_literals

    def numbers(least: int, most: int) -> st.SearchStrategy[int]:
        return st.integers(_FAR + least, _FAR + most).map(lambda it: it - _FAR)

    characters = st.one_of(numbers(0, 0x7F), numbers(0x80, 0xD7FF), numbers(0xE000, 0x10FFFF)).map(chr)
    texts = st.lists(characters, max_size=8).map("".join)
    fractions = numbers(-999, 999).map(lambda it: it / 8)
    values = st.recursive(
        st.one_of(st.none(), st.booleans(), numbers(-(2**63), 2**63 - 1), fractions, texts),
        lambda it: st.lists(it, max_size=3) | st.dictionaries(texts, it, max_size=3),
        max_leaves=4,
    )
    drawn: list[tuple[str, Any]] = []

    @seed(name)
    @settings(
        max_examples=30,
        database=None,
        deadline=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(texts, values)
    def collect(text: str, value: Any) -> None:
        drawn.append((text, value))

    with without_reading_literals():
        collect()
    return drawn
