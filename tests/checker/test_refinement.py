"""The full models take every kind of the core's steps, and one that leaves the core is caught."""

from collections import Counter
from contextlib import closing

import pytest
from attrs import evolve

from checker.planting import plant_here
from driver.operation import Operation
from onceward.adapters.authority.live import Live
from onceward.adapters.authority.scopes import FAILED, LATE
from onceward.contracts.induction import steps_of
from onceward.kernel.driver import MemoryJournal
from onceward.model import core
from onceward.model.agent.refinement import call_claims
from onceward.model.authority import actions
from onceward.model.authority.rules.refinement import charge_claims, effect_claims, permit_claims
from onceward.model.driver.rules.refinement import focus_claims
from onceward.spec import RuleBook
from onceward.spec.machine import by_name
from onceward.spec.search import explore
from onceward.spec.target import Pair
from onceward.stores.urls import open_backend
from onceward.tooling.audit.errors import DisagreementError
from onceward.tooling.audit.operations import replan
from onceward.tooling.audit.store import audit
from onceward.tooling.mutants.catalogue import Edit, Mutant, listed
from onceward.tooling.specs import PAIRS

LATE_FAILURE = next(
    it for it in listed(in_model=True) if it.title.startswith("a failure from a run that was")
)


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
    faulty = onceward.planted(LATE_FAILURE)
    report = faulty("explore", "--model-only", "--scope=late", "--jobs=1", "--json").json
    assert report["violation"]["rules"] == ["REFINE-2"]  # No other invariant objects.
    assert "For effect x, `fail` in the core" in report["violation"]["note"]
    assert faulty("replay", report["trace"], "--model-only").status == 1
    assert onceward("replay", report["trace"]).status == 0


def test_an_entry_that_awaits_an_earlier_runs_writer_leaves_the_core(monkeypatch):
    edit = Edit("model/authority/transitions/journal.py", "runner=writer,", "runner=entry.runner or writer,")
    plant_here(monkeypatch, Mutant("", (edit,)))
    spec = PAIRS["authority"].spec
    spec = evolve(spec, step=spec.uncached_step)  # Or the fault would outlive this test.
    target = Pair(spec, None, None).target(by_name(spec)["takeovers"], only=frozenset(["REFINE-2"]))
    assert "did not start its latest run" in explore(target).violation.note


def test_audit_holds_a_store_to_the_core_though_model_and_kernel_agree(monkeypatch, tmp_path):
    kernel = Edit("kernel/authority/journal.py", "if not done and awaited and", "if not done and")
    plant_here(monkeypatch, Mutant("", (*LATE_FAILURE.edit, kernel)))
    start, _, did_not_happen, *_ = LATE.menus["B"]
    history = [
        *(
            actions.Issue("A", start),
            actions.Run("A"),
            actions.Execute("A", (FAILED,)),
            actions.Disconnect("A"),
        ),
        *(actions.Issue("B", did_not_happen), actions.Run("B"), actions.Issue("B", start), actions.Run("B")),
        actions.Record("A"),
    ]
    with closing(Live(LATE, url := f"sqlite:///{tmp_path}/s.db")) as live:
        for action in history:
            live.apply(action)
    with closing(open_backend(url)) as backend:
        found = audit(backend).disagreement
    assert (found.record, found.rules) == (4, ["REFINE-2"])
    assert "`fail` in the core" in found.reason


@pytest.mark.parametrize(
    "edit",
    [
        Edit(
            "kernel/driver/operation_driver.py",
            "        return decision.step\n",
            "        self.state = self.staged[1]\n        return decision.step\n",
        ),
        Edit("kernel/driver/state.py", "        step.focus,\n", "        state.head.focus,\n"),
    ],
    ids=["planning moves the focus", "a commit does not"],
)
def test_audit_holds_a_drivers_journal_to_the_core(monkeypatch, edit):
    journal = MemoryJournal()
    for position, data in enumerate(Operation().records):
        journal = journal.including(position, data, ())
    plant_here(monkeypatch, Mutant("", (edit,)))
    with pytest.raises(DisagreementError) as raised:
        list(replan(journal))
    assert raised.value.rules == ["REFINE-4"]
