"""`find`, `step` and the guard behind a refusal, on a user's spec and on ours."""

import os
import pty
import re
import runpy
import shlex
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest

from onceward.spec import Spec, explore, find, why
from onceward.spec.by_hand import HandWalk, actions_in, home_of
from onceward.spec.machine import Machine
from onceward.spec.playback import play
from onceward.spec.refusals import reasons
from onceward.spec.scenario import ScenarioError, load
from onceward.spec.target import Target
from onceward.tooling.mutants.catalogue import listed
from onceward.tooling.specs import PAIRS, SPECS

ROOT = Path(__file__).parents[2]
LEASE = runpy.run_path(str(ROOT / "examples/lease.py"))
TWO_PHASE = runpy.run_path(str(ROOT / "examples/two_phase_commit.py"))
AUTHORITY = PAIRS["authority"].spec
Acquire, Expire, Write = LEASE["Acquire"], LEASE["Expire"], LEASE["Write"]
FENCED = [Acquire("A"), Expire(), Acquire("B"), Write("A", 1)]


def loaded(tmp_path, trace, specs=SPECS):
    (path := tmp_path / "trace.yaml").write_text(trace)
    return load(path, specs)


@pytest.mark.parametrize(
    ("wanted", "actions"),
    [
        ("answer == 'fenced'", FENCED),
        (lambda step: step.answer == "fenced", FENCED),
        ("token == 2 and state.holder == 'A'", [Acquire("A"), Expire(), Acquire("A")]),
        ("isinstance(action, Write) and action.client == 'B'", [Acquire("B"), Write("B", 1)]),
        ("action.token == 7 or do == 'Expire'", [Expire()]),
        ("action.client != 'A'", [Acquire("B")]),
        ("token == 0", []),
    ],
)
def test_find_gives_a_shortest_way(wanted, actions):
    found = find(LEASE["spec"], wanted)
    assert (found.verdict, list(map(repr, found.actions))) == ("found", list(map(repr, actions)))


@pytest.mark.parametrize(
    ("wanted", "said"),
    [
        ("tokn > 1", "no name `tokn` in lease; did you mean token"),
        ("client == 'A'", "it is a field of Acquire and Write"),
        ("id == 7", "no name `id`"),
        (
            "answer == 'fenced' and action.tokn == 1",
            "`action` has no field tokn on any step; did you mean token",
        ),
        ("token = 3", "write `==` for `=`"),
        ("token / 0", "raised on each of 25 steps: ZeroDivisionError"),
        ("(it > 9 for it in tokens)", "it gives a generator"),
        (lambda step: step.nope, "raised on each of 87 steps: AttributeError"),
        (" ", "an expression has from 1"),
        ("(" * 500, "not a Python expression"),
    ],
)
def test_a_bad_expression_is_never_just_not_found(wanted, said):
    with pytest.raises(ValueError, match=said):
        find(LEASE["spec"], wanted)


def test_only_a_whole_search_says_not_found():
    absent = find(LEASE["spec"], "answer == 'fencd'")
    assert (absent.verdict, bool(absent), absent.searched[0].states) == ("not-found", False, 25)
    assert absent.hints == ["Where it was compared, `answer` was never 'fencd'; did you mean 'fenced'?"]
    assert "on which it raised TypeError" in find(LEASE["spec"], "answer > 5").gaps[0]
    assert find(LEASE["spec"], "token > 5", max_states=4).verdict == "incomplete"
    assert find(LEASE["spec"], "token > 5", seconds=0).gaps == ["time ran out"]


def test_symmetry_never_hides_a_writer_that_is_asked_for_by_name():
    last = find(TWO_PHASE["symmetric"], "managers == ('working', 'working', 'aborted')", scope="3")
    assert last.actions == [("become", 2, "aborted")]
    named = find(AUTHORITY, "writer == 'D' and answer.committed", scope="racers")
    alike = find(AUTHORITY, "answer.committed", scope="racers")
    assert [(len(it.steps), it.searched[0].symmetry) for it in (named, alike)] == [(4, False), (4, True)]


def test_a_trace_with_five_writers_replays_on_the_kernel_and_a_walk_goes_on_from_it(tmp_path):
    found = find(AUTHORITY, "sum(it.permit.standing == 'stale' for it in writers.values()) == 4", writers=5)
    written = loaded(tmp_path, found.trace)
    assert (len(found.steps), play(written, PAIRS["authority"]).holds) == (6, True)
    actions, _ = actions_in(written)
    home = home_of(written.machine, actions)
    assert (home.name, len(home.scope.menus)) == ("copies", 5)
    walk = HandWalk(PAIRS["authority"].target(home), actions)
    assert [it.answer for it in walk.choices()].count("blocked: stale-revision") == 4


def test_a_guard_comes_with_its_line_and_the_values_that_it_compared():
    (guard,) = why(LEASE["spec"], FENCED).guards
    assert (guard.condition, guard.holds) == ("token == lease.token", False)
    assert guard.values == {"token": "1", "lease.token": "2"}
    assert guard.condition in Path(guard.file).read_text().splitlines()[guard.line - 1]


@pytest.mark.parametrize(
    ("layer", "scope", "wanted", "condition", "values"),
    [
        (
            "authority",
            "claims",
            "answer.code == 'budget-held'",
            "live_holds + reserve > limit",
            {"limit": "3"},
        ),
        ("authority", "ids", "answer.dimension == 'turns'", "test(used, limit)", {"dimension": "'turns'"}),
        ("authority", "ids", "answer.code == 'node-exists'", "in subject.nodes", {"new.name": "'c'"}),
        ("authority", "late", "answer.code == 'ticket-lost'", "not holds_ticket", {"holds_ticket": "False"}),
        ("agent", "approval", "answer.code == 'already-answered'", "first == approved", {"first": "True"}),
    ],
)
def test_our_own_refusals_are_explained_though_the_search_has_cached_them(
    layer, scope, wanted, condition, values
):
    found = find(PAIRS[layer].spec, wanted, scope=scope)
    guard = reasons(found.machine, found.steps)[len(found.steps)].guards[-1]
    assert condition in guard.condition
    assert values.items() <= guard.values.items()


def test_each_refusal_in_our_scenarios_has_a_guard():
    explained = []
    for path in sorted((ROOT / "specs/scenarios").rglob("*.yaml")):
        playback = play(load(path, SPECS))
        explained += [(path.name, it) for it in reasons(playback.scenario.machine, playback.steps).values()]
    assert len(explained) > 20
    assert [(name, it.answer) for name, it in explained if not it.guards] == []


def has_room(used, more):
    return used + more <= 3


def spend(used, more):
    if has_room(used, more):
        return used + more, "spent"
    return used, "no room"


def test_a_guard_that_was_passed_by_is_followed_into_its_predicate_and_tracing_is_put_back():
    tracer = sys.gettrace()
    (guard,) = why(Spec("purse", 0, lambda _: [2], spend), [2, 2]).guards
    assert (guard.condition, guard.holds) == ("has_room(used, more)", False)
    assert [(it.condition, it.values) for it in guard.within] == [
        ("used + more <= 3", {"used": "2", "more": "2"})
    ]
    assert sys.gettrace() is tracer


def test_a_model_without_source_is_said_to_have_no_guard():
    reason = why(
        Spec("purse", 0, lambda _: [2], eval("lambda used, more: (used, 'no' if more else 'yes')")), [2]
    )
    assert str(reason) == "It answers no: no condition was found that decides it."


def test_a_walk_takes_numbers_words_and_written_steps_and_undoes_them(tmp_path):
    walk = HandWalk(Target(Machine(LEASE["spec"]), LEASE["Adapter"]))
    for said in ("1", "expire", "acquire a"):
        walk.take(said)
    walk.undo()
    for said in ("Acquire B", "{do: Write, client: A, token: 1}"):
        walk.take(said)
    for said, problem in {
        "write": "could mean 3",
        "9": "from 1 to 5",
        "{do: Wrote}": "is not enabled",
    }.items():
        with pytest.raises(ScenarioError, match=problem):
            walk.take(said)
    assert list(map(repr, walk.actions)) == list(map(repr, FENCED))
    assert "expect: fenced" in walk.trace
    assert play(loaded(tmp_path, walk.trace, [LEASE["spec"]])).holds


def step(cwd, *arguments, **streams):
    command = [sys.executable, "-m", "onceward", "step", "--spec=lease.py", *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, timeout=120, **streams)


def test_the_commands_chain_and_their_exit_statuses_tell_the_answer(onceward, example):
    spec = f"--spec={example('lease.py')}"
    found = onceward("find", "answer == 'fenced'", spec, "--json", "--save=found.yaml")
    assert (found.status, found.json["refusals"][0]["guards"][0]["values"]["lease.token"]) == (0, "2")
    assert [onceward("find", it, spec).status for it in ("token > 5", "tokn", "answer > 5")] == [1, 2, 3]
    assert "Write     client, token" in onceward("find", "--names", spec).out
    typed = "\ufeffundo\r\n\r\n# Now the other.\r\nwrite B\r\nprint answer\r\n".encode()
    walked = step(onceward.cwd, "found.yaml", "--save=walk.yaml", input=typed)
    assert (walked.returncode, b"answer = written" in walked.stdout) == (0, True)
    played = onceward("scenario", "found.yaml", "walk.yaml", spec, "--impl=lease.py")
    assert (played.status, "token = 1, lease.token = 2" in played.out) == (0, True)


def test_on_a_pipe_a_mistake_ends_the_walk_and_nothing_is_lost(tmp_path, example):
    example("lease.py")
    ran = step(tmp_path, "--save=walk.yaml", input=b"1\nsave lease.py\n1\n")
    assert (ran.returncode, b"line 2: lease.py is already there" in ran.stderr) == (2, True)
    assert not (tmp_path / "walk.yaml").exists()
    (kept,) = tmp_path.glob(".onceward/traces/walk-*.yaml")
    assert kept.read_text().count("do:") == 1


def test_at_a_terminal_a_mistake_is_pointed_out_and_a_wrong_implementation_is_caught(tmp_path, example):
    example("lease.py", "return token == self.newest", "return True")
    keyboard, terminal = pty.openpty()
    try:
        os.write(keyboard, b"nonsense\n1\nexpire\nacquire B\nwrite A\nquit\n")
        ran = step(tmp_path, "--impl=lease.py", stdin=terminal)
    finally:
        os.close(keyboard), os.close(terminal)
    assert (ran.returncode, b"'nonsense' is no command" in ran.stderr) == (1, True)
    assert b"step 4> " in ran.stdout
    assert b"breaks LEASE-1" in ran.stdout


def test_the_manuals_questions_get_the_manuals_answers(onceward):
    page = (ROOT / "docs/questions.md").read_text()
    late, held = (shlex.split(it) for it in re.findall(r"^onceward (find '.*)", page, re.MULTILINE))
    assert "FOUND in 7 steps" in onceward(*late).out
    (shown,) = re.findall(r"```text\n(.*?)```", page, re.DOTALL)
    without_places = partial(re.sub, r"\S+\.py:\d+", "")
    assert without_places(shown) in without_places(onceward(*held).out)
    (pipeline,) = re.findall(r"^printf .*", page, re.MULTILINE)
    pipeline = pipeline.replace("onceward", f"{shlex.quote(sys.executable)} -m onceward")
    subprocess.run(pipeline, shell=True, cwd=onceward.cwd, check=True, capture_output=True)
    assert "expect: effect-in-flight" in (onceward.cwd / "walk.yaml").read_text()
    (onceward.cwd / "lasso.yaml").write_text(*re.findall(r"```yaml\n(.*?)```", page, re.DOTALL))
    (fault,) = [it for it in listed(in_model=True) if it.rule == "RUN-10"]
    assert "repeat steps 6 to 7" in onceward.planted(fault)("replay", "lasso.yaml", "--model-only").out


def test_two_phase_commit_with_twelve_parties_is_explored_in_full():
    report = explore(TWO_PHASE["symmetric"], writers=12)
    assert (report.verdict, report.states) == ("pass", 6656)
