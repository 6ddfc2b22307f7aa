"""The checking commands, on a user's spec."""

import json
import shlex

import pytest
from itf_py import trace_from_json

UNFENCED = ("return token == self.newest", "return token > 0")
LEASE = ("--spec", "lease.py:spec", "--impl", "lease.py:Adapter")
STORY = """\
steps:
  - {do: Acquire, client: A, expect: 1}
  - {do: Expire}
  - {do: Acquire, client: B}
  - {do: Write, client: A, token: 1, expect: fenced}
"""


def test_a_planted_bug_gets_a_shortest_trace_that_replays_until_it_is_mended(onceward, example):
    example("lease.py", *UNFENCED)
    ran = onceward("check", *LEASE)
    assert (ran.status, "At step 4 the implementation breaks LEASE-1" in ran.out) == (1, True)
    replay = shlex.split(ran.out.partition("Replay it with: onceward ")[2].partition("\n")[0])
    assert onceward(*replay, "--itf=t.itf.json").status == 1
    last = trace_from_json(json.loads((onceward.cwd / "t.itf.json").read_text())).states[-1].values
    assert (type(last["action"]).__name__, last["action"].token, last["answer"].value) == (
        "Write",
        1,
        "fenced",
    )
    example("lease.py")
    assert [onceward(*it).status for it in (replay, ("scenario", *replay[1:]), ("check", *LEASE))] == [
        0,
        0,
        0,
    ]


@pytest.mark.parametrize(
    "command", [("explore",), ("fuzz", "--seed=1", "--seconds=60")], ids=lambda it: it[0]
)
def test_each_stage_finds_it(onceward, example, command):
    example("lease.py", *UNFENCED)
    found = onceward(*command, "--spec=lease", "--impl=lease", "--jobs=1", "--json").json["violation"]
    assert (found["layer"], found["rules"], len(found["rows"])) == ("lease", ["LEASE-1"], 4)


@pytest.mark.parametrize("name", ["queue.py", "my-lease.py"])
def test_a_file_may_have_a_name_that_cannot_be_imported(onceward, example, name):
    example("lease.py", to=name)
    assert onceward("check", f"--spec={name}", f"--impl=./{name}", "--jobs=1").status == 0


def test_scopes_are_chosen_by_name_and_tuples_are_written_with_args(onceward, example):
    spec = f"--spec={example('two_phase_commit.py')}"
    assert onceward("explore", spec, "--scope=3", "--json").json["explore"]["states"] == 288
    story = "scope: 5\nsteps: [{do: prepare, args: [4]}, {do: decide, args: [aborted]}]"
    (onceward.cwd / "s.yaml").write_text(story)
    assert onceward("scenario", "s.yaml", spec).status == 0


@pytest.mark.parametrize(
    ("old", "new", "status", "said"),
    [
        ("", "", 0, "LEASE-1"),
        ("expect: fenced", "expect: written", 1, "step 4: expected written, but the answer was fenced"),
        ("token: 1", "token: 7", 2, "step 4: {client: A, do: Write, token: 7} is not enabled; these are:"),
        ("do: Expire", "do: Exprie", 2, "step 2: {do: Exprie} is not enabled"),
        ("steps:", "layer: authority\nsteps:", 2, "there is no layer 'authority'"),
    ],
)
def test_a_scenario_is_written_in_the_specs_own_actions(onceward, example, old, new, status, said):
    example("lease.py")
    (onceward.cwd / "s.yaml").write_text(STORY.replace(old, new))
    ran = onceward("scenario", "s.yaml", *LEASE)
    assert (ran.status, said in ran.out + ran.errors) == (status, True)


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (("--spec=absent.py",), "there is no file absent.py"),
        (("--spec=absent",), "No module named 'absent'"),
        (("--spec=lease.py:sepc",), "has no 'sepc'"),
        (("--spec=lease.py:Lease",), "not an onceward.spec.Spec"),
        (("--spec=broken.py",), "broken.py does not load: SyntaxError"),
        (("--spec=lease.py", "--impl=lease.py:spec"), "must be an adapter's class"),
        (("--spec=lease.py", "--impl=lease.py:LockServer"), "LockServer has no method apply"),
        ((*LEASE, "--impl-cmd=true"), "not both"),
        (("--impl=lease.py",), "give one --layer"),
        ((*LEASE, "--scope=huge"), "there is no scope 'huge'"),
    ],
)
def test_a_mistake_in_the_options_is_named(onceward, example, arguments, said):
    example("lease.py")
    example("lease.py", "class Lease(", "class Lease((", to="broken.py")
    ran = onceward("check", *arguments, "--jobs=1")
    assert (ran.status, said in ran.errors) == (2, True)


def test_a_step_that_never_ends_does_not_hang_its_replay(onceward, example):
    example("lease.py", "return token == self.newest", "while True: pass")
    (onceward.cwd / "t.yaml").write_text(STORY)
    impatient = onceward.edited(("spec/pool.py", "signal.ITIMER_PROF: 20", "signal.ITIMER_PROF: 0.3"))
    ran = impatient("replay", "t.yaml", *LEASE)
    assert (ran.status, "At step 4 the implementation failed: TimeoutError" in ran.out) == (1, True)
