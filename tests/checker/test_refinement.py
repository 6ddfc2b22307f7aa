"""The full models take every kind of the core's steps, and one that leaves the core is caught."""

from collections import Counter

import pytest
from attrs import evolve

from onceward.contracts.induction import steps_of
from onceward.model import core
from onceward.model.agent.refinement import call_claims
from onceward.model.authority.rules.refinement import charge_claims, effect_claims, permit_claims
from onceward.model.driver.rules.refinement import focus_claims
from onceward.spec import RuleBook
from onceward.spec.machine import by_name
from onceward.spec.search import explore
from onceward.spec.target import Pair
from onceward.tooling.mutants.catalogue import listed
from onceward.tooling.specs import PAIRS


@pytest.mark.parametrize(
    ("layer", "scope", "claims", "expected"),
    [
        ("authority", "starter", permit_claims, [core.issue, core.commit]),
        ("authority", "midway", charge_claims, [core.spend, core.commit]),
        ("authority", "late", effect_claims, steps_of(core.Effect)),
        ("driver", "prepare, append, commit, crash", focus_claims, steps_of(core.Driver)),
        ("agent", "errors", call_claims, steps_of(core.Effect)),
    ],
    ids=lambda it: getattr(it, "__name__", ""),
)
def test_each_kind_of_core_step_is_reached(layer, scope, claims, expected):
    reached, book = Counter(), RuleBook()

    @book.rule()
    def counted(step):
        reached.update(taken[0] for claim in claims(step) for taken in claim.steps)
        return True

    spec = evolve(PAIRS[layer].spec, book=book, progress=None)
    assert explore(Pair(spec, None, None).target(by_name(spec)[scope])).complete
    assert set(reached) == set(expected)


def test_a_model_that_leaves_the_core_fails_with_a_trace_that_replays(onceward):
    fault = next(it for it in listed(in_model=True) if it.title.startswith("a failure from a run that was"))
    faulty = onceward.planted(fault)
    report = faulty("explore", "--model-only", "--scope=late", "--jobs=1", "--json").json
    assert report["violation"]["rules"] == ["REFINE-2"]  # No other invariant objects.
    assert "For effect x, `fail` in the core" in report["violation"]["note"]
    assert faulty("replay", report["trace"], "--model-only").status == 1
    assert onceward("replay", report["trace"]).status == 0
