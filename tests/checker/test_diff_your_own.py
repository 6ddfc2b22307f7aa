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
    status = subprocess.run(
        ["git", "status", "--short"], cwd=repository.folder, capture_output=True, text=True
    )
    assert status.stdout == " M seats.py\n M values.py\n"


def test_a_changed_default_and_a_reworded_rule_are_shown(repository):
    repository.edit("values.py", '"full"', '"sold out"')
    repository.edit("seats.py", "No more than", "At most")
    report = repository.diff("--json").json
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


def test_scopes_that_come_and_go_are_differences(repository):
    repository.edit("seats.py", "enabled(held", "enabled(scope, held")
    repository.edit("seats.py", "step(held", "step(scope, held")
    repository.edit("seats.py", "initial=0", "scopes=['small', 'odd'], initial=lambda scope: 0")
    commit(repository.folder)
    repository.edit("seats.py", "'odd'", "'even'")
    assert {it[:2] for it in repository.behaviours()} == {
        ("gained", "the scope even"),
        ("lost", "the scope odd"),
    }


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
