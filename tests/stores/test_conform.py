"""`conform` passes on each store and on the manual's backend, and fails on backends that are wrong."""

import json
import os
import re
import runpy
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from onceward import Agent, Kernel, Refused, Reply
from onceward.stores.memory import MemoryBackend
from onceward.testing import BackendSuite
from onceward.tooling.conform import scratch
from onceward.tooling.conform.checks import CHECKS
from onceward.tooling.mutants.catalogue import every_fault
from onceward.tooling.mutants.trial import plant
from stores.postgres_server import PASSWORD
from stores.support import PATIENCE, perform, started

HERE = Path(__file__).parent
FAULTS = [it for it in every_fault() if it.caught_by]
ONE_CHECK = """
import sys
from onceward.tooling.conform import processes
from onceward.tooling.conform.checks import CHECKS
processes.SECONDS_TO_NOTICE = 1
print(*[check.run(sys.argv[1], 0).verdict for check in CHECKS if check.name == sys.argv[2]])"""


class TestBuiltInStores(BackendSuite):
    """SQLite goes through the command, below."""

    @pytest.fixture(params=["file", "postgresql"])
    def store_url(self, request, tmp_path):
        is_file = request.param == "file"
        return tmp_path.as_uri() if is_file else request.getfixturevalue("postgres").empty_database()

    @pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.name)
    def test_conforms(self, store_url, check):
        lacking = ("nothing-new", "many-finds") if store_url.startswith("file") else ("many-finds",)
        if check.name in lacking:
            assert check.run(store_url, self.seed).verdict == "not-applicable"
        else:
            super().test_conforms(store_url, check)


def test_the_memory_store_passes_all_that_one_process_can_check():
    findings = {check.name: check.run("memory://", 0) for check in CHECKS}
    others = {name: finding.verdict for name, finding in findings.items() if finding.verdict != "pass"}
    lacking = ("nothing-new", "many-finds", "suspended-then-killed", "forked")
    assert others == dict.fromkeys(lacking, "not-applicable")


class KeepsARefusedEntry(MemoryBackend):
    def append(self, log, position, record, keys, entry=None):
        if entry and self.read(log, 0, 0) is not None:
            self._enter(log, entry)
        return super().append(log, position, record, keys, entry)


class NeedsOneLabelOnly(MemoryBackend):
    def search(self, query):
        return super().search(query._replace(labels=query.labels[:1]))


class CheckpointsATombstone(MemoryBackend):
    def save_checkpoint(self, log, checkpoint):
        self._checkpoints = self._checkpoints.set(log, checkpoint)


class AppendsToATombstone(MemoryBackend):
    def append(self, log, *record):
        self.erase(log, 1)
        return super().append(log, *record) or log in self._erased


class BlanksNothing(MemoryBackend):
    def blank(self, log, key):
        pass


class FindsManyAnywhere(MemoryBackend):
    def find_many(self, log, asked):
        return [self.find(log, key, 10**6) for key, _ in asked]


@pytest.mark.parametrize(
    ("wrong", "name"),
    [
        (FindsManyAnywhere, "many-finds"),
        (KeepsARefusedEntry, "entries-follow-appends"),
        (NeedsOneLabelOnly, "search-filters"),
        (CheckpointsATombstone, "tombstones"),
        (AppendsToATombstone, "erasing-races"),
        (BlanksNothing, "blanks"),
    ],
)
def test_each_clause_on_an_optional_method_can_fail(wrong, name, monkeypatch):
    monkeypatch.setattr(scratch, "MemoryBackend", wrong)
    assert [it.run("memory://", 0).verdict for it in CHECKS if it.name == name] == ["violation"]


def python(folder, *arguments):
    """With `folder` first on the path."""
    environment = os.environ | {"PYTHONPATH": str(folder)}
    command = [sys.executable, *arguments]
    return subprocess.run(
        command, cwd=folder, env=environment, capture_output=True, text=True, timeout=5 * PATIENCE
    )


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.title)
def test_a_planted_fault_is_caught(fault, request, tmp_path):
    plant(fault, tmp_path)
    (file,) = fault.sources()
    url = f"sqlite:///{tmp_path}/store" if "sqlite" in file else "memory://"
    if "postgres" in file:
        url = request.getfixturevalue("postgres").empty_database()
    done = python(tmp_path, "-c", ONE_CHECK, url, fault.caught_by)
    assert done.stdout == "violation\n", done.stderr


@pytest.fixture
def shelf(tmp_path):
    """The manual's backend and its tests, laid out as an installed package."""
    manual = (HERE.parent.parent / "docs/writing-a-backend.md").read_text()
    backend, tests = re.findall(r"```python\n(.*?)```", manual, re.DOTALL)
    ((group, entries),) = tomllib.loads(re.findall(r"```toml\n(.*?)```", manual, re.DOTALL)[0])["project"][
        "entry-points"
    ].items()
    (tmp_path / "shelf.py").write_text(backend)
    (tmp_path / "test_shelf.py").write_text(tests)
    (info := tmp_path / "shelf-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: shelf\nVersion: 1\n")
    (info / "entry_points.txt").write_text(f"[{group}]\nshelf = {entries['shelf']}\n")
    return tmp_path


def test_the_manuals_backend_is_short_and_passes_the_manuals_tests(shelf):
    assert len((shelf / "shelf.py").read_text().splitlines()) < 100
    done = python(shelf, "-m", "pytest", "-q", "test_shelf.py", f"--basetemp={shelf}/temporary")
    assert re.search(r"\n\d\d passed, 7 skipped in ", done.stdout), done.stdout


def test_the_manuals_backend_finds_runs_by_a_scan_and_is_named_as_unable_to_erase(shelf):
    store = runpy.run_path(shelf / "shelf.py")["Shelf"](f"shelf://{shelf}/store", create=True, lock_timeout=1)
    agent = Agent(lambda request: Reply("Done."), store=store)
    for name in "ab":
        agent.run("Go.", run_id=name, metadata={"customer": name})
    assert agent.runs.ids(state="completed", metadata={"customer": "b"}) == ["b"]
    assert agent.runs.ids(older_than=3600) == agent.runs.ids(state="ready") == []
    for erase in (lambda: agent.runs.delete("a"), lambda: agent.runs.prune(0)):
        with pytest.raises(Refused, match="cannot-erase: the backend Shelf cannot erase: it has no erase"):
            erase()
    assert agent.runs.ids() == ["a", "b"]


def test_the_command_names_what_a_third_partys_backend_breaks(shelf):
    source = shelf / "shelf.py"
    source.write_text(source.read_text().replace("[:before][::-1]", "[::-1]"))
    done = python(shelf, "-m", "onceward", "conform", f"shelf://{shelf}/store")
    assert done.returncode == 1
    assert re.findall(r"BROKEN +(\S+)", done.stdout) == ["long-history"]
    assert "find('long', " in done.stdout


@pytest.mark.parametrize(
    ("source", "named"), [("import not_installed", "does not load"), ("Shelf = int", "cannot be used")]
)
def test_a_backend_that_cannot_be_opened_is_bad_input(shelf, source, named):
    (shelf / "shelf.py").write_text(source)
    done = python(shelf, "-m", "onceward", "conform", "shelf://me:secret@store")
    assert (done.returncode, done.stderr.count("\n")) == (2, 1)
    assert named in done.stderr and "secret" not in done.stderr


def test_the_command_leaves_a_store_in_use_as_it_was(tmp_path):
    with started(url := f"sqlite:///{tmp_path}/store") as kernel:
        perform(kernel, "x")
        before = kernel.status("s")
    done = python(tmp_path, "-m", "onceward", "conform", url, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["verdict"]) == (0, "pass")
    assert report["steps"] > 1000 and {it["verdict"] for it in report["checks"].values()} == {"pass"}
    with Kernel.open(url) as kernel:
        assert (kernel.subjects(), kernel.status("s")) == (["s"], before)
    assert python(tmp_path, "-m", "onceward", "audit", url).returncode == 0


def test_the_command_does_not_repeat_a_password(postgres, tmp_path):
    done = python(tmp_path, "-m", "onceward", "conform", postgres.url("missing"))
    assert done.returncode == 2 and 'database "missing" does not exist' in done.stderr
    assert PASSWORD not in done.stdout + done.stderr
