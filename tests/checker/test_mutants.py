"""Every listed fault is caught, by the rule that it breaks."""

import json
from functools import partial

import pytest

from onceward.tooling.mutants import trial
from onceward.tooling.mutants.catalogue import SCOPES, Edit, Mutant, listed
from onceward.tooling.mutants.hunting import JOBS, Hunt
from onceward.tooling.specs import SPECS
from warm import run_command

try_mutant = partial(trial.try_mutant, run=run_command)
checked = Hunt(run=run_command).catch


# tests/simulation/test_faults.py plays the episodes of the others.
@pytest.mark.parametrize(
    "fault",
    [it for it in listed(in_model=False) if not it.episode.exists()],
    ids=lambda it: f"{it.number} {it.title}",
)
def test_a_fault_in_the_product_is_caught(fault):
    specs = [it for it in SPECS if fault.rule in it.book.rules]
    options = [f"--layer={it.name}" for it in specs]
    finding = checked(fault, options)
    assert (finding.status, finding.note) == ("caught", "")
    # A sampled history may first show another effect of it. An exploration always takes the same way.
    if finding.stage == "explore" and fault.rule not in finding.rules:
        # It breaks two rules, and the first scope to see it shows the other.
        scopes = [f"--scope={it.name}" for spec in specs for it in spec.scopes]
        assert any(fault.rule in try_mutant(fault, [*options, "--jobs=1", it]).rules for it in scopes)


# tests/checker/test_core.py plants the core's faults, without a process for each.
@pytest.mark.parametrize(
    "fault", [it for it in listed(in_model=True) if not it.is_in_core], ids=lambda it: f"{it.rule} {it.title}"
)
def test_a_weakened_rule_breaks_its_own_invariant(fault):
    finding = checked(fault, ["--model-only", f"--rule={fault.rule}"])
    assert (finding.status, finding.rules, finding.note) == ("caught", [fault.rule], "")


def test_the_scope_that_catches_a_fault_is_recorded(onceward):
    title = next(it.title for it in listed(in_model=False) if it.number == 18)
    copy = onceward.edited((SCOPES, f'"{title}"', '"a fault that is gone"'))
    assert copy("mutants", "18", "--record", "--jobs=1").status == 0
    recorded = json.loads((copy.package_in / "onceward" / SCOPES).read_text())
    assert (("explore", recorded[title]) in JOBS, "a fault that is gone" in recorded) == (True, False)


def no_command(arguments, **_):
    return 2, "", "the whole check was run"


def test_a_fault_with_an_episode_is_caught_by_a_round_of_the_check_alone():
    fault = next(it for it in listed(in_model=False) if it.title == "the worker makes each lone call twice")
    finding = Hunt(run=no_command).catch(fault)
    assert (finding.status, finding.stage, "ONCE-1" in finding.rules) == ("caught", "simulate", True)


@pytest.mark.parametrize(
    "new", ["LOCK_TIMEOUT = 1 / 0 or", "LOCK_TIMEOUT = 0 or"], ids=["no import", "no time"]
)
def test_what_its_likely_rounds_do_not_catch_is_left_to_the_whole_check(new):
    fault = Mutant("", (Edit("stores/urls.py", "\nLOCK_TIMEOUT =", f"\n{new}"),), rule="LOG-1")
    finding = Hunt(run=no_command, seconds=None if "/" in new else 0).catch(fault)
    assert (finding.status, finding.note) == ("error", "the whole check was run")


def test_every_invariant_has_such_a_weakening():
    rules = {rule for spec in SPECS for rule in spec.book.rules}
    assert {fault.rule for fault in listed(in_model=True)} == rules


@pytest.mark.parametrize(
    ("old", "new", "note"),
    [
        ("not in the file", "", "no longer applies"),
        ("TURN: Amounts =", "TURN: Amounts = 1 / 0 or", "crashes on import"),
        ("def exhaustion(", "def exhaustion(*_):\n    return renamed\ndef unused(", "a name that is gone"),
    ],
)
def test_a_fault_that_tests_nothing_is_an_error(old, new, note):
    finding = try_mutant(
        Mutant("", (Edit("kernel/authority/budgets.py", old, new),), rule="BUDGET-1"), ["--jobs=1"]
    )
    assert finding.status == "error"
    assert note in finding.note


def test_a_check_that_is_red_anyway_catches_nothing(onceward):
    red, other = (next(it for it in listed(in_model=False) if it.number == number) for number in (18, 35))
    unrecorded = Edit(SCOPES, f'"{other.title}"', '"a fault that is gone"')
    ran = onceward.planted(Mutant("", (*red.edit, unrecorded)))("mutants", "35", "--jobs=1", "--json")
    assert (ran.status, ran.json["caught"]) == (2, 0)
    assert "without the fault too" in ran.json["faults"][0]["note"]


@pytest.mark.parametrize(
    "where",
    [("--under=authority/lifecycle.py",), ("--model", "--under=driver/transitions")],
    ids=str,
)
def test_mechanical_mutants_are_sampled_and_tried(onceward, where):
    report = onceward("mutants", "--generated=3", "--seed=1", "--seconds=20", "--json", *where).json
    assert (report["planted"], report["errors"]) == (3, 0)
    assert report["caught"] >= 1
    assert all(" => " in fault["title"] for fault in report["faults"])


def test_a_check_that_was_cut_short_neither_catches_a_fault_nor_lets_it_survive(onceward):
    ran = onceward("mutants", "18", "--seconds=0", "--jobs=1")
    lines = ran.out.strip().splitlines()
    assert (ran.status, lines[0], lines[-1]) == (3, "Not examined:", "INCOMPLETE: 0 of 1 caught")
