"""A spec author's first changes, made in a real checkout that is not the installed one."""

import re
import shutil
import subprocess

import pytest

from onceward.cli.tree import LINKED_FOLDERS
from onceward.tooling.mutants.catalogue import PACKAGE
from onceward.tooling.specs import SPECS


def commit(folder):
    for command in ("init", "add .", "-c user.name=t -c user.email=t@example.org commit -m more"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True, capture_output=True)


def behaviours_in(report):
    return {(it["verb"], it["kind"], it["was"], it["now"]): it for it in report["behaviours"]}


class Checkout:
    def __init__(self, onceward):
        self.run, self.root = onceward, onceward.cwd
        ignore = shutil.ignore_patterns("__pycache__")
        shutil.copytree(PACKAGE, self.root / "src/onceward", symlinks=True, ignore=ignore)
        for name in LINKED_FOLDERS:
            shutil.copytree(PACKAGE / name, self.root / name, ignore=ignore)
        commit(self.root)

    def edit(self, old, new, folder="model/authority"):
        """In whichever file has it."""
        (path,) = (it for it in (self.root / folder).rglob("*.py") if old in it.read_text())
        path.write_text(path.read_text().replace(old, new))

    def diff(self, scope, *options):
        return self.run("diff", "--layer=authority", f"--scope={scope}", "--jobs=1", *options)

    def behaviours(self, scope):
        return behaviours_in(self.diff(scope, "--json").json)

    def check(self, scope):
        ran = self.run("check", "--layer=authority", f"--scope={scope}", "--jobs=1")
        assert ran.status == 1
        return ran.out


@pytest.fixture
def checkout(onceward):
    return Checkout(onceward)


def test_a_refactoring_shows_no_difference(checkout):
    assert checkout.run("diff").out.count("files are as they were") == len(SPECS)
    state = checkout.root / "model/authority/state.py"
    state.rename(state.with_name("moved.py"))
    for path in [*checkout.root.glob("model/authority/**/*.py"), *checkout.root.glob("src/**/*.py")]:
        text = path.read_text().replace("model.authority.state", "model.authority.moved")
        text = re.sub(
            r"model\.authority import state\b(?! as)", "model.authority import moved as state", text
        )
        path.write_text(text.replace("model.authority import state as", "model.authority import moved as"))
    assert "no difference within these bounds (1 scope" in checkout.diff("permits", "HEAD").out


def test_changing_a_default(checkout):
    checkout.edit('"patches": ("node", 10)', '"patches": ("node", 12)')
    change = checkout.behaviours("defaults")["changed", "Look (view.limits)", "ok", "ok"]
    assert {"path": "view.limits.a.patches", "left": "10", "right": "12"} in change["differences"]
    assert "kernel/authority/dimensions.py" in checkout.diff("defaults").out
    assert "limits.patches" in checkout.check("defaults")
    checkout.edit('"patches": Dimension("node", 10)', '"patches": Dimension("node", 12)', "kernel")
    assert checkout.run("scenario", "specs/scenarios/single-winner.yaml").status == 0


def test_loosening_the_allowlist(checkout):
    checkout.edit('"code_defect": ("repair", "replan"),', '"code_defect": ("recover", "repair", "replan"),')
    ran = checkout.diff("failures", "--markdown")
    assert ran.status == 1
    gained = "### Gained: Issue recover: unallowlisted-recovery-transition -> permitted"
    for expected in (gained, "no longer hold: LIFE-2", "kernel/authority/", "| 1 | `A` |"):
        assert expected in ran.out
    assert "LIFE-2" in checkout.check("failures")


def test_adding_a_dimension(checkout):
    checkout.edit('    "tokens": (', '    "dollars": ("subject", 50),\n    "tokens": (')
    assert "view.limits..dollars" in str(checkout.behaviours("defaults"))
    out = checkout.check("defaults")
    assert "limits.dollars" in out
    assert "DIMENSIONS" in out


def test_adding_an_operation(checkout):
    checkout.edit('    "perform": (', '    "skip": (("pending",), "invalidated"),\n    "perform": (')
    assert ("gained", "Issue skip", "not enabled", "permitted") in checkout.behaviours("lifecycle")
    out = checkout.check("lifecycle")
    assert "TRANSITIONS" in out
    assert "ARGUMENTS" in out


def test_a_revision_from_before_the_engine_is_named_as_such(checkout):
    specs = checkout.root / "src/onceward/tooling/specs.py"
    text = specs.read_text()
    specs.unlink()
    commit(checkout.root)
    specs.write_text(text)
    ran = checkout.run("diff")
    assert ran.status == 2 and "HEAD has no models that onceward.spec can run" in ran.errors


def test_a_checkout_whose_links_became_copies_is_refused(checkout):
    (checkout.root / "src/onceward/model").unlink()
    shutil.copytree(checkout.root / "model", checkout.root / "src/onceward/model")
    ran = checkout.run("check")
    assert (ran.status, "would go unchecked" in ran.errors) == (2, True)
