"""A failure is short, readable, the same everywhere, and can be replayed and exported."""

import json
import shlex
from random import Random

import pytest
from itf_py import trace_from_json

from onceward.adapters.authority import PAIR, SPEC
from onceward.kernel.authority.draft import Draft
from onceward.spec.exports import as_mermaid
from onceward.spec.machine import by_name
from onceward.spec.outcomes import Outcome, Row
from onceward.spec.shrink import attempt, shrink
from onceward.spec.walk import WalkFailedError, take_walks
from onceward.tooling.mutants.catalogue import PACKAGE
from onceward.tooling.specs import SPECS
from onceward.tooling.traceability import in_product


def test_a_fault_deep_in_a_long_run_is_cut_down_until_no_step_can_go(monkeypatch):
    monkeypatch.setattr(
        Draft, "fail", lambda *_: None
    )  # It takes four steps to show: a failure is forgotten.
    target = PAIR.target(by_name(SPEC)["roomy"], fuzzing=True)
    for seed in range(100):
        try:
            take_walks(PAIR.target(target.machine), Outcome("fuzz", "", ""), Random(seed), 300, 300, bool)
        except WalkFailedError as failed:
            if len(long_run := failed.failure.actions) >= 100:
                break
    shrunk = shrink(target, attempt(target, long_run)).actions
    assert len(long_run) >= 100
    assert len(shrunk) <= 8
    assert attempt(target, shrunk).mismatch.rules
    assert not any(attempt(target, shrunk[:at] + shrunk[at + 1 :]) for at in range(len(shrunk)))


def test_a_newcomer_sees_who_did_what_and_can_replay_it(onceward):
    faulty = onceward.with_fault(21)
    ran = faulty("check", "--layer=authority")
    assert ran.status == 1
    for expected in (
        "asks for a permit to",
        "a.ticket: A",
        "the kernel breaks",
        "CARRY-1: Each",
        "carry.commands",
    ):
        assert expected in ran.out
    command = shlex.split(ran.out.partition("Replay it with: onceward ")[2].partition("\n")[0])
    again = faulty(*command)
    assert (again.status, "CARRY-1: Each" in again.out) == (1, True)
    # Once mended it passes, and the same file is a regression test.
    assert onceward(*command).status == onceward("scenario", command[1]).status == 0


@pytest.mark.parametrize(
    "command", [("check",), ("fuzz", "--seed=11", "--seconds=300")], ids=lambda it: it[0]
)
def test_the_same_seed_gives_the_same_trace_under_any_hash_seed(onceward, monkeypatch, command):
    faulty, violations = onceward.with_fault(34), []
    for hash_seed, jobs in (("0", 1), ("1", 2), ("4242", 3)):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        violations.append(faulty(*command, "--layer=authority", "--json", f"--jobs={jobs}").json["violation"])
    assert violations[0]["trace"]
    assert violations[0] == violations[1] == violations[2]


@pytest.mark.parametrize("file", sorted((PACKAGE / "specs/scenarios").glob("*.yaml")), ids=lambda it: it.stem)
def test_itf_py_reads_an_exported_trace(onceward, file):
    ran = onceward("replay", file, "--itf=t.itf.json", "--mermaid=t.mmd", "--json")
    text = (onceward.cwd / "t.itf.json").read_text()
    trace = trace_from_json(json.loads(text))
    assert len(trace.states) == len(ran.json["scenarios"][0]["steps"]) + 1
    assert all(list(state.values) == trace.vars for state in trace.states)
    assert trace.states[0].values != trace.states[-1].values
    assert "null" not in text
    assert (onceward.cwd / "t.mmd").read_text().startswith("sequenceDiagram\n")


def test_itf_keeps_numbers_sets_and_optional_values_apart(onceward):
    onceward("replay", PACKAGE / "specs/scenarios/exactly-once-carry-over.yaml", "--itf=t.itf.json")
    trace = trace_from_json(json.loads((onceward.cwd / "t.itf.json").read_text()))
    claimed, settled = (trace.states[at].values["subject"].nodes["a"] for at in (2, -1))
    assert (settled.charged["commands"], settled.causes, settled.breached) == (2, frozenset(), False)
    assert claimed.ticket != settled.ticket


def test_text_in_a_diagram_stays_text():
    diagram = as_mermaid([Row("A;B", "<script>\nend", "%%{init}", [])])
    assert diagram.count("\n") == 5
    assert not set("<{%") & set(diagram)


def test_every_rule_has_a_counterpart_in_the_product():
    assert [rule for spec in SPECS for rule in spec.book.rules if not in_product(rule)] == []
