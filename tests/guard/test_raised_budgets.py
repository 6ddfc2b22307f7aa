"""A deploy changes a budget's limits."""

from contextlib import closing, suppress

import pytest

from onceward import Refused
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit


@pytest.mark.parametrize("dimension", ["usd", "commands"])
def test_a_higher_limit_raises_the_budget_and_a_lower_or_new_one_binds_its_program(guard, dimension):
    paid = []

    def deploy(limit, **more):
        """Says how many have been paid once it has tried ten more."""

        @guard.once(limits={dimension: limit, **more}, reserve={dimension: 1, "tokens": 1})
        def pay(order: int) -> None:
            paid.append(order)

        for order in range(len(paid), len(paid) + 10):
            with suppress(Refused):
                pay(order)
        return len(paid), guard.budget("pay").limits[dimension]

    assert [deploy(2), deploy(4), deploy(2)] == [(2, 2), (4, 4), (4, 4)]
    assert [deploy(20, tokens=5), deploy(7), deploy(9)] == [(5, 20), (7, 20), (9, 20)]
    with closing(open_backend("sqlite:///onceward.db")) as backend:
        assert audit(backend).disagreement is None
