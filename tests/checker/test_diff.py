"""A spec author's first changes, made in a real checkout that is not the installed one."""

import re
import shutil
import subprocess

import pytest

from onceward.cli.tree import LINKED_FOLDERS
from onceward.tooling.mutants.catalogue import PACKAGE
from onceward.tooling.specs import SPECS

ADAPTER = "src/onceward/adapters/authority"


def commit(folder):
    for command in ("init", "add .", "-c user.name=t -c user.email=t@example.org commit -m more"):
        subprocess.run(["git", *command.split()], cwd=folder, check=True, capture_output=True)


def behaviours_in(report):
    return {(it["verb"], it["kind"], it["was"], it["now"]): it for it in report["behaviours"]}


class Checkout:
    def __init__(self, onceward):
        self.run, self.root = onceward, onceward.cwd
        (self.root / ".gitignore").write_text("__pycache__\n")  # It is copied, or each command would compile.
        shutil.copytree(PACKAGE, self.root / "src/onceward", symlinks=True)
        for name in LINKED_FOLDERS:
            shutil.copytree(PACKAGE / name, self.root / name)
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


def test_adding_an_operation(checkout):
    checkout.edit('    "perform": (', '    "skip": (("pending",), "invalidated"),\n    "perform": (')
    report = checkout.diff("lifecycle", "--json").json
    assert ("gained", "Issue skip", "not enabled", "permitted") in behaviours_in(report)
    assert (report["verdict"], report["gained_operations"]) == ("pass", ["skip (authority)"])
    out = checkout.check("lifecycle")
    assert "TRANSITIONS" in out
    assert "ARGUMENTS" in out
    # Until the kernel has it, the model alone can still be checked, and what it saves be replayed.
    checkout.edit('"skip": (("pending",), "invalidated")', '"skip": (("failed",), "completed")')
    saved = checkout.run("check", "--model-only", "--scope=lifecycle", "--jobs=1", "--json").json
    again = checkout.run("replay", saved["trace"], "--model-only", "--json").json["scenarios"][0]
    assert "name: skip" in saved["violation"]["trace"]
    assert again["violation"]["rules"] == saved["violation"]["rules"] != []


def test_a_change_that_no_narrow_scope_shows_is_found_by_sampling(checkout):
    """A later failure's cause overwrites the earlier ones."""
    checkout.edit("first.causes | {cause} if cause", "frozenset({cause}) if cause")
    ran = checkout.diff("tight", "--scope=roomy", "--scope=files", "--json")
    assert (ran.status, ran.json["violation"]["rules"]) == (1, ["EFFECT-3"])
    assert len(ran.json["violation"]["rows"]) <= 12
    assert checkout.run("replay", ran.json["trace"], "--model-only").status == 1


def test_a_new_operation_with_a_new_field_in_a_scope_of_its_own(checkout):
    checkout.edit("    together: bool = False", "    amount: int = 0\n    together: bool = False")
    checkout.edit('"escalate", "stop")\nOPERATIONS', '"escalate", "stop", "remark")\nOPERATIONS')
    case = '        case "stop" | "escalate":'
    checkout.edit(
        case, f'        case "remark":\n            return subject\n{case}', "model/authority/transitions"
    )
    checkout.edit('not in ("decide", "add-nodes",', 'not in ("remark", "decide", "add-nodes",', ADAPTER)
    own = 'Scope("remarks", two_nodes(), Table(A=(Operation("remark", amount=5), STOP)))'
    checkout.edit("\nSCOPES = (\n", f"\nSCOPES = (\n    {own},\n", ADAPTER)
    ran = checkout.diff("remarks", "--scope=midway")
    assert (ran.status, ran.out.split("\n")[1:3]) == (
        3,
        ["Not examined:", "  compare authority remarks: the model at HEAD cannot express this scope"],
    )
    for expected in ("Gained operations: remark (authority)\n", "remark [amount 5]"):
        assert expected in ran.out


def test_a_crash_that_is_no_longer_enabled_is_lost(checkout):
    checkout.edit(
        "Crash in kinds and (attempt or", "Crash in kinds and ((attempt and not attempt.reports) or"
    )
    lost = checkout.behaviours("starter")["lost", "Crash start", "ok", "not enabled"]
    assert [it["did"].split()[0] for it in lost["rows"]] == ["asks", "tries", "executes", "crashes"]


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
