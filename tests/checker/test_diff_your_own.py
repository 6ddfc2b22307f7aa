"""`diff --spec`, in a repository of the user's own."""

import os
import subprocess

import pytest

from checker.test_diff import behaviours_in, commit

SPEC = '''
from onceward.spec import Spec
from values import Take, Give, granted, REFUSED

def enabled(held):
    return [Take, Give]

def step(held, action):
    from limits import MOST

    if action == Give:
        return max(held - 1, 0), None
    return (held + 1, granted(held)) if held < MOST else (held, REFUSED)

spec = Spec("seats", initial=0, enabled=enabled, step=step)

@spec.rule("the last seat is taken", lambda step: step.after == 2)
def bounded(step):
    """SEAT-1: No more than three are held."""
    return step.after <= 3
'''
RECORDS = """
{header}
class Ask{base}:
    what: str

{header}
class Granted{base}:
    seat: int

{header}
class Refused{base}:
    why: str = "full"

Take, Give, granted, REFUSED = Ask("take"), Ask("give"), Granted, Refused()
"""
VALUES = {
    "named tuples": "from typing import NamedTuple" + RECORDS.format(header="", base="(NamedTuple)"),
    "dataclasses": "import dataclasses"
    + RECORDS.format(header="@dataclasses.dataclass(frozen=True)", base=""),
    "attrs": "import attrs" + RECORDS.format(header="@attrs.frozen", base=""),
    "enums": "from enum import Enum\nTake, Give, OK, REFUSED = Enum('E', 'Take Give Granted Refused')\n"
    "granted = lambda seat: OK",
    "strings": "Take, Give, REFUSED, granted = 'take', 'give', 'Refused', lambda seat: 'Granted'",
    "tuples": "Take, Give, REFUSED, granted = ('take', 1), ('give',), ('Refused',),"
    " lambda it: ('Granted', it)",
}


class Repository:
    def __init__(self, onceward, values=VALUES["named tuples"], folder="."):
        self.run, self.folder = onceward, onceward.cwd / folder
        self.folder.mkdir(exist_ok=True)
        for name, text in {"seats": SPEC, "values": values, "limits": "MOST = 2"}.items():
            (self.folder / f"{name}.py").write_text(text)
        (onceward.cwd / ".gitignore").write_text("__pycache__\n")
        commit(onceward.cwd)

    def edit(self, file, old, new):
        path = self.folder / file
        text = path.read_text()
        assert old in text
        path.write_text(text.replace(old, new))
        os.utime(path, (later := path.stat().st_mtime + 5, later))  # Or Python may keep what it compiled.

    def diff(self, *options, spec="seats.py:spec"):
        return self.run("diff", f"--spec={spec}", "--jobs=1", *options)

    def behaviours(self, **options):
        return behaviours_in(self.diff("--json", **options).json)


@pytest.fixture
def repository(onceward):
    return Repository(onceward)


@pytest.mark.parametrize("kind", VALUES)
def test_a_change_in_a_sibling_module_is_the_one_difference(onceward, kind):
    repository = Repository(onceward, VALUES[kind])
    repository.edit("limits.py", "2", "3")
    ((key, found),) = repository.behaviours().items()
    assert (key[0], *key[2:], len(found["rows"])) == ("changed", "Refused", "Granted", 3)


def test_a_refactoring_is_no_difference_and_the_repository_is_left_alone(repository):
    repository.edit("seats.py", "held", "taken")
    repository.edit("seats.py", "are taken", "are held")
    repository.edit("values.py", "what: str", "what: str\n    urgent: bool = False")
    repository.edit("values.py", "seat: int", "seat: int\n    note: str = ''")
    ran = repository.diff("--impl=seats.py:Adapter")
    assert ran.status == 0 and "no difference within these bounds (1 scope, 3 states)" in ran.out
    assert "edited" not in ran.out
    status = subprocess.run(
        ["git", "status", "--short"], cwd=repository.folder, capture_output=True, text=True
    )
    assert status.stdout == " M seats.py\n M values.py\n"


def test_a_changed_default_and_a_reworded_rule_are_shown(repository):
    repository.edit("values.py", '"full"', '"sold out"')
    repository.edit("seats.py", "No more than", "At most")
    repository.edit("seats.py", "<= 3", "<= 30")
    report = repository.diff("--json").json
    assert report["invariants_edited"] == ["SEAT-1"]
    assert report["behaviours"][0]["differences"] == [{"path": "why", "left": "full", "right": "sold out"}]
    was, now = "No more than three are held.", "At most three are held."
    assert report["rules_changed"] == [{"rule": "SEAT-1", "was": was, "now": now}]


def test_actions_that_are_gained_and_lost_are_shown(repository):
    repository.edit("seats.py", "[Take, Give]", "[Take, Take._replace(what='grab')] + [Give] * (held < 2)")
    found = repository.behaviours()
    assert len(found["lost", "Ask", "enabled", "not enabled"]["rows"]) == 3
    assert len(found["gained", "Ask", "not enabled", "Granted"]["rows"]) == 1


def test_what_only_the_earlier_model_remembered_is_followed(repository):
    repository.edit("seats.py", "max(held - 1, 0), None", "(-1 if held == 2 else max(held - 1, 0)), None")
    commit(repository.folder)
    repository.edit("seats.py", "(-1 if held == 2", "(0 if held == 2")
    (found,) = repository.behaviours().values()
    assert (len(found["rows"]), found["differences"]) == (4, [{"path": "seat", "left": "-1", "right": "0"}])


def with_scopes(repository, scopes):
    """Each is the number of seats."""
    repository.edit("seats.py", "enabled(held", "enabled(scope, held")
    repository.edit("seats.py", "step(held", "step(scope, held")
    repository.edit("seats.py", "held < MOST", "held < scope")
    repository.edit("seats.py", "initial=0", f"{scopes}, initial=lambda scope: 0")
    repository.edit("seats.py", "step.after <= 3", "step.after <= step.scope")
    commit(repository.folder)


def test_a_scope_that_one_model_lacks_is_put_to_it_too(repository):
    with_scopes(repository, "scopes=[2, 3]")
    repository.edit("seats.py", "[2, 3]", "[2, 4]")
    repository.edit("seats.py", "held < scope", "held < min(scope, 3)")
    ran = repository.diff("--json")
    assert (ran.status, {(*key[:2], it["scope"]) for key, it in behaviours_in(ran.json).items()}) == (
        0,
        {("gained", "the scope 4", "4"), ("lost", "the scope 3", "3"), ("changed", "Ask", "4")},
    )


def test_a_scope_that_one_model_cannot_express_is_walked_by_the_other(repository):
    with_scopes(repository, "scopes=[2]")
    repository.edit("seats.py", "[2]", "[2, Hall(2)]")
    repository.edit("seats.py", "def enabled", "class Hall(int): ...\n\ndef enabled")
    repository.edit("seats.py", "[Take, Give]", "[Take, Give] + ['sweep'] * isinstance(scope, Hall)")
    repository.edit("seats.py", "class Hall(int): ...", "class Hall(int):\n    name = 'hall'")
    report = repository.diff("--json").json
    assert (report["verdict"], report["gained_actions"]) == ("incomplete", ["sweep (seats)"])
    assert report["gaps"] == ["compare seats hall: the model at HEAD cannot express this scope"]
    assert len(behaviours_in(report)["gained", "sweep", "not enabled", "Granted"]["rows"]) == 1


def test_a_difference_in_a_scope_too_wide_to_explore_is_sampled_and_cut_down(repository):
    with_scopes(repository, "scopes=[2], fuzz_scopes=[1000]")
    repository.edit("seats.py", "granted(held))", "granted(held % 6))")
    (found,) = repository.behaviours().values()
    assert (found["scope"], len(found["rows"])) == ("1000", 7)


GUARD = "    if held > 50:\n        return held, REFUSED\n"


@pytest.mark.parametrize("is_removed", [False, True], ids=["added", "removed"])
def test_a_changed_line_that_no_step_ran_is_said_first(repository, is_removed):
    repository.edit("seats.py", "    if action ==", GUARD + "    if action ==")
    repository.edit("seats.py", "spec = ", "class Adapter:\n    def apply(self, action): ...\n\nspec = ")
    if is_removed:
        commit(repository.folder)
        repository.edit("seats.py", GUARD, "")
    ran = repository.diff()
    gap = f"  no step ran seats.py:12{' as it was at HEAD' * is_removed}: return held, REFUSED"
    assert (ran.status, ran.out.split("\n")[1:4]) == (3, ["Not examined:", gap, ""])
    assert "no difference" not in ran.out


def test_a_chosen_rule_picks_the_traces_but_hides_no_difference(repository):
    repository.edit("seats.py", "max(held - 1, 0), None", "max(held - 1, 0), None if held else 'empty'")
    repository.edit("limits.py", "2", "3")
    out = repository.diff("--rule=seat-1").out
    assert out.startswith("\nChanged: Ask: Refused -> Granted (seats, SEAT-1)\n")
    assert "left out:\n  Changed: Ask: a value -> empty (seats)\n" in out
    assert "2 kinds of difference" in out


def test_a_package_is_compared_by_its_module_name_and_a_broken_rule_fails(onceward):
    repository = Repository(onceward, folder="hall")
    repository.edit("seats.py", "from values", "from .values")
    repository.edit("seats.py", "from limits", "from hall.limits")
    (repository.folder / "__init__.py").touch()
    commit(onceward.cwd)
    repository.edit("limits.py", "2", "4")
    ran = repository.diff("--markdown", spec="hall.seats:spec")
    assert ran.status == 1 and "### Changed: Ask: Refused -> Granted" in ran.out
    assert "no longer hold: SEAT-1" in ran.out


@pytest.mark.parametrize("bound", ["--seconds=0", "--max-states=1"])
def test_a_comparison_that_is_cut_short_does_not_say_no_difference(repository, bound):
    ran = repository.diff(bound)
    assert ran.status == 3 and "INCOMPLETE" in ran.out and "no difference" not in ran.out
    assert ran.out.startswith("\nNot examined:\n  compare seats default: ")


@pytest.mark.parametrize("ref", ["no-such-branch", "--output=x"])
def test_a_bad_revision_is_named(repository, ref):
    ran = repository.diff("--", ref)
    assert (ran.status, ref in ran.errors, (repository.folder / "x").exists()) == (2, True, False)


@pytest.mark.parametrize(
    ("then", "complaint"),
    [
        (None, "there is no seats.py at HEAD"),
        ("import gone", "at HEAD, seats.py does not load: ModuleNotFoundError"),
        ("", "at HEAD, seats.py has no 'spec'"),
        ("spec = 7", "at HEAD, seats.py:spec is not an onceward.spec.Spec"),
    ],
)
def test_a_revision_that_does_not_load_is_bad_input(repository, then, complaint):
    path = repository.folder / "seats.py"
    path.unlink() if then is None else path.write_text(then)
    commit(repository.folder)
    path.write_text(SPEC)
    ran = repository.diff()
    assert ran.status == 2 and complaint in ran.errors


def test_a_spec_outside_git_is_bad_input(onceward, monkeypatch):
    monkeypatch.setenv("GIT_CEILING_DIRECTORIES", str(onceward.cwd.parent))
    (onceward.cwd / "alone.py").write_text("from onceward.spec import Spec\nspec = Spec('s', 0, list, max)")
    ran = onceward("diff", "--spec=alone.py:spec")
    assert ran.status == 2 and "is not in a git repository" in ran.errors
