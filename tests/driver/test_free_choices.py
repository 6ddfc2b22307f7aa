"""The driver's rules hold for choices other than the kernel's, which the lock-step check never makes."""

from itertools import permutations

import pytest
from attrs import evolve

from onceward.adapters.driver import SPEC
from onceward.spec.machine import Machine
from onceward.spec.search import explore
from onceward.spec.target import Target

SCOPES = {scope.name: scope for scope in SPEC.scopes}
PICKS = {
    "nothing": lambda op: (),
    "everything": lambda op: range(len(op.history)),
    "the oldest": lambda op: (0,),
    "the newest": lambda op: (len(op.history) - 1,),
}


def assert_holds(scope):
    outcome = explore(Target(Machine(SPEC, scope)))
    assert outcome.violation is None
    assert outcome.complete


@pytest.mark.parametrize("pick", PICKS)
@pytest.mark.parametrize("name", ["overflow and page-out", "external payloads", "resends and mistakes"])
def test_whichever_turns_compaction_picks(name, pick):
    scope = SCOPES[name]
    assert_holds(evolve(scope, pick=PICKS[pick], max_steps=min(scope.max_steps, 8)))


@pytest.mark.parametrize("prefer", list(permutations(range(3))))
def test_whichever_node_goes_first(prefer):
    scope = SCOPES["a workflow root"]
    assert_holds(evolve(scope, config=scope.config._replace(prefer=prefer)))
