"""`audit` accepts what a sound kernel wrote, and names the first record of anything else."""

import os
import sqlite3
import subprocess
import sys
from contextlib import closing
from random import Random

import pytest

from onceward import Kernel
from onceward.adapters.authority import SPEC
from onceward.adapters.authority.live import Live
from onceward.adapters.authority.scopes import RESTARTS, TOGETHER
from onceward.spec.machine import Machine
from onceward.spec.outcomes import Outcome
from onceward.spec.target import Target
from onceward.spec.walk import take_walks
from onceward.stores.urls import open_backend
from onceward.tooling.audit import recorded
from onceward.tooling.audit.store import audit

URL = "sqlite:///s.db"
HISTORY = """
import os
from onceward import Done, Effect, Kernel, Operation, Refused

def do(name, **arguments):
    operation = Operation(name, **arguments)
    try:
        kernel.run(operation, kernel.issue_permit("s", operation))
    except Refused:
        pass

def executor(effect):
    if effect.id == "raced":
        do("start", node="b")
    return Done({"n": [1]}, usage={"commands": 1, "tokens": 5})

kernel = Kernel.open("sqlite:///s.db", executor=executor)
kernel.create("s", nodes={"a": {"commands": 2}, "b": {"commands": None}, "idle": {}})
do("start", node="a")
for name in ("first", "raced", "one too many"):
    do("perform", node="a", effects=[Effect(name, "work", {"x": 1.5}, reserve={"tokens": 9})])
do("perform", node="b", effects=[Effect(f"e{number}", "work") for number in range(5)])
for number in range(130):
    do("perform", node="b", effects=[Effect(f"f{number}", "work")])
os._exit(0)  # Leaves the write-ahead log as a crash would.
"""


def write_history(onceward):
    environment = {**os.environ, "PYTHONPATH": str(onceward.package_in)}
    subprocess.run([sys.executable, "-c", HISTORY], cwd=onceward.cwd, env=environment, check=True)


@pytest.mark.parametrize("scope", [*SPEC.fuzz_scopes, RESTARTS, TOGETHER], ids=lambda it: it.name)
def test_every_fuzzed_history_is_accepted(tmp_path, scope):
    urls, audits = [], []

    def live(scope):
        urls.append(f"sqlite:///{tmp_path}/{len(urls)}.db")
        return Live(scope, urls[-1])

    target = Target(Machine(SPEC, scope), live)
    take_walks(target, Outcome("fuzz", "", ""), Random(2), 1000, 300, bool, varies=True)
    for url in urls:
        with closing(open_backend(url)) as backend:
            audits.append(audit(backend))
    assert [it.disagreement for it in audits] == [None] * len(audits)
    assert sum(it.records for it in audits) > 100


def test_a_sound_store_passes_and_is_not_written_to(onceward):
    write_history(onceward)
    files = [onceward.cwd / name for name in ("s.db", "s.db-wal")]
    before = [file.read_bytes() for file in files]
    ran = onceward("audit", URL, "--json")
    assert (ran.status, ran.json["records"]) == (0, 273)
    assert [file.read_bytes() for file in files] == before


@pytest.mark.parametrize(
    ("fault", "record", "rule"),
    [(18, 3, "BUDGET-3"), (35, 3, "BUDGET-5"), (1, 6, "CAS-1"), (21, 6, "CARRY-1"), (17, 7, "BUDGET-1")],
)
def test_a_faulty_kernels_first_wrong_record_is_named(onceward, fault, record, rule):
    write_history(onceward.with_fault(fault))
    ran = onceward("audit", URL, "--json")
    assert (ran.status, ran.json["disagreement"]["record"]) == (1, record)
    assert rule in ran.json["disagreement"]["rules"]


@pytest.mark.parametrize(
    ("statement", "record", "reason"),
    [
        ("DELETE FROM records WHERE id % 1024 = 4", 4, "is missing"),
        ("DELETE FROM records WHERE id % 1024 > 200", 201, "lost its last records"),
        (
            "UPDATE records SET record = CAST(replace(CAST(record AS TEXT), '1.5', '2.5') AS BLOB)",
            2,
            "its digest",
        ),
        ("DELETE FROM keys WHERE key = 'efirst'", 3, "index does not lead to it"),
    ],
)
def test_damage_is_named(onceward, statement, record, reason):
    write_history(onceward)
    with closing(sqlite3.connect(onceward.cwd / "s.db")) as db, db:
        db.execute(statement)
    ran = onceward("audit", URL)
    assert ran.status == 1
    assert f"Record {record} of 'authority/s'" in ran.out
    assert reason in ran.out


def test_records_made_under_other_rules_are_reported_as_such(onceward):
    older = ("kernel/authority/records.py", "RULES = 1", "RULES = 0")
    write_history(onceward.edited(older, ("kernel/authority/budgets.py", '{"turns": 1}', '{"turns": 2}')))
    ran = onceward("audit", URL, "--json")
    assert (ran.status, ran.json["under_other_rules"], ran.json["disagreement"]) == (3, 273, None)
    assert "made under other rules" in ran.json["gaps"][0]


def test_a_store_with_no_records_is_no_pass(onceward):
    open_backend(f"sqlite:///{onceward.cwd}/s.db").close()
    ran = onceward("audit", URL)
    assert (ran.status, ran.out.splitlines()[:2]) == (3, ["Not examined:", "  the store has no records"])


def test_a_part_of_an_answer_that_no_record_holds_accuses_no_store(monkeypatch, tmp_path):
    def with_more(scope, world, action, step=recorded.step):
        after, answer = step(scope, world, action)
        return after, answer._replace(view=answer.committed or None)

    monkeypatch.setattr(recorded, "step", with_more)
    with Kernel.open(url := f"sqlite:///{tmp_path}/s.db") as kernel:
        kernel.create("s", nodes={"a": {}})
        kernel.cancel("s")
    with closing(open_backend(url)) as backend:
        found = audit(backend)
    assert (found.records, found.disagreement) == (2, None)
