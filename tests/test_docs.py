"""The code and the commands in the docs work, and their links and codes are all there."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from onceward.cli.app import app
from onceward.spec.playback import play
from onceward.spec.scenario import load
from onceward.tooling.specs import PAIRS, SPECS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)


def commands(page):
    lines = (
        line.removeprefix("$ ") for block in blocks(page, "(?:sh|console)") for line in block.splitlines()
    )
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("onceward ")]


def run(arguments, cwd):
    done = subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_kernels_page_runs_from_top_to_bottom(tmp_path):
    code = "\n".join(blocks(ROOT / "docs/kernel.md", "python"))
    assert run(["-c", code + "print(result.outcome)"], tmp_path) == "advanced\n"
    first = blocks(ROOT / "docs/kernel.md", "python")[0]
    assert run(["-c", first + "print(result.outcome)"], tmp_path) == "advanced\n"


def test_the_guards_page_runs_and_pays_nothing_when_it_is_run_again(tmp_path):
    code = "\n".join(blocks(ROOT / "docs/guard.md", "python"))
    assert [run(["-c", code], tmp_path) for _ in range(2)] == ["paying 7\npaying 8\n", ""]


def test_the_page_on_conversations_runs(tmp_path):
    run(["-c", "\n".join(blocks(ROOT / "docs/conversations.md", "python"))], tmp_path)


def test_the_readmes_guard_pays_once(tmp_path):
    code = blocks(ROOT / "README.md", "python")[0]
    assert [run(["-c", code], tmp_path) for _ in range(2)] == ["Paying 7\n", ""]


def test_the_scenario_in_the_docs_holds(tmp_path):
    (text,) = blocks(ROOT / "docs/changing-a-rule.md", "yaml")
    (path := tmp_path / "s.yaml").write_text(text)
    assert play(load(path, SPECS), PAIRS["authority"]).holds


def test_the_replay_in_the_docs_writes_its_exports(tmp_path):
    (tmp_path / "specs").symlink_to(ROOT / "specs")
    (arguments,) = [it for it in commands(ROOT / "docs/fuzzing.md") if it[0] == "replay"]
    run(["-m", "onceward", *arguments], tmp_path)
    assert len(list(tmp_path.glob("trace.*"))) == 3


@pytest.mark.parametrize("arguments", [it for page in PAGES for it in commands(page)], ids=" ".join)
def test_a_documented_command_is_accepted(arguments, tmp_path, monkeypatch):
    """The long ones are run, with smaller bounds, by the tests of each command."""
    monkeypatch.chdir(tmp_path)
    Path("run.jsonl").touch()
    name, *rest = arguments
    assert typer.main.get_command(app).commands[name].make_context(name, rest).params


@pytest.mark.parametrize("page", PAGES, ids=lambda it: it.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", it).lower().replace(" ", "-") for it in headings]


def test_every_error_code_is_documented():
    folders = [ROOT / "kernel/authority", ROOT / "src/onceward/stores", ROOT / "src/onceward/runner"]
    source = "".join(path.read_text() for folder in folders for path in folder.rglob("*.py"))
    codes = set(re.findall(r'(?:Refusal|Refused|StoreError|InvalidInput)\(\s*"([a-z-]+)"', source))
    documented = (ROOT / "docs/errors.md").read_text() + (ROOT / "docs/stores.md").read_text()
    assert len(codes) > 40
    assert {code for code in codes if f"`{code}`" not in documented} == set()


def test_the_page_on_your_own_spec_runs_and_its_scenario_shows_the_bug(tmp_path):
    page = ROOT / "docs/your-own-spec.md"
    (tmp_path / "lease.py").write_text("\n".join(blocks(page, "python")))
    (tmp_path / "s.yaml").write_text(*blocks(page, "yaml"))
    command = ["-m", "onceward", "scenario", "s.yaml", "--spec=lease.py:spec"]
    assert "PASS" in run(command, tmp_path)
    with pytest.raises(AssertionError, match="breaks LEASE-1"):
        run([*command, "--impl=lease.py:Adapter"], tmp_path)
