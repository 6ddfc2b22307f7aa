"""A spec author's first changes, made in a real checkout that is not the installed one."""

import shutil
import subprocess

import pytest

from onceward.cli.tree import LINKED_FOLDERS
from onceward.tooling.mutants.catalogue import PACKAGE


class Checkout:
    def __init__(self, onceward, scopes_edit):
        self.run, self.root = onceward, onceward.cwd
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE, self.root / "src/onceward", symlinks=True, ignore=ignore)
        for name in LINKED_FOLDERS:
            shutil.copytree(PACKAGE / name, self.root / name, ignore=ignore)
        self.edit(*scopes_edit)
        for command in ("init", "add model", "-c user.name=t -c user.email=t@example.org commit -m start"):
            subprocess.run(["git", *command.split()], cwd=self.root, check=True, capture_output=True)

    def edit(self, file, old, new):
        path = self.root / "src/onceward" / file
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new))

    def behaviours(self):
        return {
            (it["verb"], it["kind"], it["was"], it["now"]): it
            for it in self.run("diff", "--json").json["behaviours"]
        }

    def check(self):
        ran = self.run("check", "--layer=authority")
        assert ran.status == 1
        return ran.out


@pytest.fixture
def checkout(onceward, only_scopes):
    return Checkout(onceward, only_scopes("DEFAULTS, LIFECYCLE, PERMITS"))


def test_a_refactoring_shows_no_difference(checkout):
    assert "files are as they were" in checkout.run("diff").out
    for file in (checkout.root / "model/authority").rglob("*.py"):
        file.write_text(file.read_text().replace("new_results", "has_unadopted_results"))
    out = checkout.run("diff", "HEAD").out
    assert "no difference within these bounds (3 scopes" in out


def test_changing_a_default(checkout):
    checkout.edit(
        "model/authority/transitions/budgets.py", '"patches": ("node", 10)', '"patches": ("node", 12)'
    )
    change = checkout.behaviours()["changed", "Look (view.limits)", "ok", "ok"]
    assert {"path": "view.limits.a.patches", "left": "10", "right": "12"} in change["differences"]
    assert "kernel/authority/dimensions.py" in checkout.run("diff").out
    assert "limits.patches" in checkout.check()
    checkout.edit(
        "kernel/authority/dimensions.py",
        '"patches": Dimension("node", 10)',
        '"patches": Dimension("node", 12)',
    )
    assert checkout.run("scenario", "specs/scenarios/single-winner.yaml").status == 0


def test_loosening_the_allowlist(onceward, only_scopes):
    checkout = Checkout(onceward, only_scopes("FAILURES"))
    checkout.edit(
        "model/authority/transitions/lifecycle.py",
        '("repair", "replan"),',
        '("recover", "repair", "replan"),',
    )
    assert (
        "gained",
        "Issue recover",
        "unallowlisted-recovery-transition",
        "permitted",
    ) in checkout.behaviours()
    ran = checkout.run("diff", "--markdown")
    assert ran.status == 1
    for expected in ("### Gained: Issue recover", "no longer hold: LIFE-2", "may_recover", "| 1 | `A` |"):
        assert expected in ran.out
    assert "LIFE-2" in checkout.check()


def test_adding_a_dimension(checkout):
    checkout.edit(
        "model/authority/transitions/budgets.py",
        '    "tokens":',
        '    "dollars": ("subject", 50),\n    "tokens":',
    )
    assert "view.limits..dollars" in str(checkout.behaviours())
    out = checkout.check()
    assert "limits.dollars" in out
    assert "DIMENSIONS" in out


def test_adding_an_operation(checkout):
    checkout.edit(
        "model/authority/transitions/lifecycle.py",
        '    "perform": (',
        '    "skip": (("pending",), "invalidated"),\n    "perform": (',
    )
    assert ("gained", "Issue skip", "invalid-argument", "permitted") in checkout.behaviours()
    out = checkout.check()
    assert "TRANSITIONS" in out
    assert "ARGUMENTS" in out


def test_a_reworded_rule_is_shown(checkout):
    checkout.edit("model/authority/rules/commits.py", "At most one commit", "No more than one commit")
    (change,) = checkout.run("diff", "--json").json["rules_changed"]
    assert (change["rule"], change["was"][:7], change["now"][:7]) == ("CAS-1", "At most", "No more")


@pytest.mark.parametrize("ref", ["no-such-branch", "--output=x"])
def test_a_bad_revision_is_named(checkout, ref):
    ran = checkout.run("diff", "--", ref)
    assert (ran.status, ref in ran.errors, (checkout.root / "x").exists()) == (2, True, False)


def test_a_checkout_whose_links_became_copies_is_refused(checkout):
    (checkout.root / "src/onceward/model").unlink()
    shutil.copytree(checkout.root / "model", checkout.root / "src/onceward/model")
    ran = checkout.run("check")
    assert (ran.status, "would go unchecked" in ran.errors) == (2, True)
