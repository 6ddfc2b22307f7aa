"""A seeded Hypothesis property that fails if its examples never reach its hard cases."""

from collections.abc import Callable

from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

SEED = 0

# Any text that JSON can carry, short, with characters of one to four bytes.
TEXT = st.text('ab "\\\né€😀', max_size=12)

_reached: set[str] = set()


def reach(case: str, when: object = True) -> None:
    if when:
        _reached.add(case)


def promise(*hard_cases: str, examples: int = 50, **strategies: st.SearchStrategy) -> Callable:
    def decorate(check: Callable) -> Callable:
        chosen = settings(
            max_examples=examples, deadline=None, database=None, suppress_health_check=[HealthCheck.too_slow]
        )
        run = seed(SEED)(chosen(given(**strategies)(check)))

        def test() -> None:
            _reached.clear()
            run()
            assert _reached == set(hard_cases), "the examples missed a hard case, so they show nothing"

        return test

    return decorate
