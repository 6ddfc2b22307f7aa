"""`status` of a whole store, `delete` and `prune`, as they are typed."""

import os
import time
from contextlib import suppress

import pytest

from agent.support import World, scripted
from onceward import Guard, Kernel
from onceward.cli.operating import overview


def fail():
    raise TimeoutError


@pytest.fixture(autouse=True)
def store(in_an_empty_folder, tmp_path, monkeypatch):
    """Each was left so many hours ago."""
    world, now = World("sqlite:///onceward.db", tmp_path), time.time_ns()
    gated, plain = world.refunder("7", tool_options={"approval": True}), world.agent(scripted())
    with monkeypatch.context() as past, Guard() as guard, Kernel.open(world.url) as kernel:
        for hours, work in (
            (75, lambda: plain.run("Hi", run_id="oldest", metadata={"customer": "7"})),
            (50, lambda: gated.run("Refund", run_id="waits-longer", metadata={"customer": "7"})),
            (49, lambda: guard.once(lambda: "Sent.", name="send")()),
            (5, lambda: gated.run("Refund", run_id="waits")),
            (4, lambda: plain.run("Hi", run_id="older")),
            (3, lambda: world.refunder("8", then=fail).run("Refund", run_id="unknown")),
            (2, lambda: guard.once(fail, name="wire")()),
            (1, lambda: kernel.create("subject", nodes={"a": {}})),
            (0, lambda: plain.run("Hi", run_id="latest")),
        ):
            past.setattr(time, "time_ns", lambda hours=hours: now - hours * 3600 * 10**9)
            with suppress(TimeoutError):
                work()


def listed(text):
    return [line.partition(":")[0] for line in text.splitlines() if ": " in line and line[0] != " "]


def test_what_needs_attention_comes_first_with_its_age_and_its_worker(onceward):
    said = onceward("status")
    assert listed(said) == [
        "unknown",
        "wire",
        "waits-longer",
        "waits",
        "subject",
        "latest",
        "older",
        "send",
        "oldest",
    ]
    assert f"  age         3 hours\n  last worker {os.uname().nodename}:{os.getpid()}\n" in said
    assert "  age         2 days\n  metadata    customer=7\n" in said
    assert said.endswith("oldest: completed; spent 10 tokens; age 3 days\n")


@pytest.mark.parametrize(
    ("filters", "names"),
    [
        ("--state blocked", "unknown wire"),
        ("--state completed --older-than 1.5d", "send oldest"),
        ("--older-than 270m", "waits-longer waits send oldest"),
        ("--metadata customer=7", "waits-longer oldest"),
        ("--metadata customer=7 --metadata plan=free", ""),
        ("--state open", "subject"),
    ],
)
def test_filters(onceward, filters, names):
    assert listed(onceward("status", *filters.split())) == names.split()


def test_only_the_latest_of_what_has_ended_is_listed_unless_all_is_asked_for(onceward, monkeypatch):
    monkeypatch.setattr(overview, "LATEST", 2)
    some, everything = onceward("status", "--json"), onceward("status", "--json", "--all")
    assert (some["more"], everything["more"]) == (True, False)
    assert [it["run_id"] for it in everything["runs"] if it not in some["runs"]] == ["oldest"]
    assert onceward("status").endswith("--all lists them.\n")


def test_prune_erases_only_when_it_is_told_to(onceward):
    said = onceward("prune", "--older-than", "2d")
    assert "waits-longer: passed over; it is waiting\noldest: would be erased\n" in said
    assert said.endswith("With --yes, this would erase 1 run, 1 guarded call.\n")
    assert onceward("prune", "--older-than", "0s", "--metadata", "customer=7", "--yes", "--json")["runs"] == [
        "oldest"
    ]
    assert onceward("prune", "--older-than", "0s", "--yes").endswith("Erased 2 runs, 1 guarded call.\n")
    assert listed(onceward("status")) == ["unknown", "wire", "waits-longer", "waits", "subject"]


def test_delete_takes_runs_and_guarded_calls_and_all_or_none(onceward):
    sent, wired = (it["run_id"] for it in onceward("status", "--json")["guarded"])
    for name, code in (
        ("unknown", "resolve"),
        (wired, "resolve"),
        ("subject", "cannot-erase"),
        ("odlest", "'oldest'?"),
    ):
        assert code in onceward("delete", "waits", name, exits=2)
    assert onceward("status", "waits").startswith("waits: waiting")
    for _ in range(2):
        assert onceward("delete", "waits", sent) == f"Erased waits.\nErased {sent}.\n"
    for words in (("status", "waits"), ("approve", "waits"), ("log", sent)):
        assert "has been erased" in onceward(*words, exits=2)


@pytest.mark.parametrize(
    ("words", "named"),
    [
        ("prune --yes", "--older-than 90d"),
        ("prune --older-than 90 --yes", "such as 90d"),
        ("prune --older-than 1d --metadata customer --yes", "NAME=VALUE"),
        ("prune --older-than 1d --metadata customer= --yes", "non-empty"),
        ("status --metadata a=1 --metadata a=2", "once for each name"),
        ("status --state stuck", "one of"),
        ("status waits --state waiting", "not both"),
        ("delete", "missing argument"),
    ],
)
def test_bad_input_is_named(onceward, words, named):
    assert named in onceward(*words.split(), exits=2)
