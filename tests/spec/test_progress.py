"""Stuck states, free cycles and lassos: each is found, and each saves a trace that shows it again."""

from itertools import combinations, product
from random import Random

import pytest
from attrs import evolve

from onceward.spec import Fair, Progress, Spec, Writers, check, explore, fuzz
from onceward.spec.playback import play
from onceward.spec.scenario import ScenarioError, load
from onceward.spec.sizing import with_writers


def maze(moves, **options):
    """`moves` gives each state's ways on, each as who takes it and where it leads."""
    return Spec("maze", 0, lambda at: moves.get(at, []), lambda at, move: (move[1], None), **options)


def by(who, **options):
    return Fair(f"{who} keeps acting", lambda step: step.action[0] == who, **options)


def must_reach(goal, spec, fair, trigger=lambda step: step.before == 0):
    spec.leads_to("it sets out", trigger, fair=fair)(lambda step: step.after == goal)
    return spec


def replayed(tmp_path, trace, spec):
    (path := tmp_path / "trace.yaml").write_text(trace)
    return play(load(path, [spec]), lenient=True)


FLICKERING = {0: [("a", 1)], 1: [("a", 2), ("b", 9)], 2: [("a", 1)]}


@pytest.mark.parametrize(
    ("moves", "fair", "visited", "said"),
    [
        ({0: [("a", 1)], 1: [("a", 9)]}, [by("a")], None, ""),
        ({0: [("a", 1)], 1: [("a", 9)]}, [], [1], "it can stay here for ever, since `fair=` names nobody"),
        ({0: [("a", 1)], 1: [("b", 9)]}, [by("a")], [1], "it can stay here for ever, even if a keeps"),
        ({0: [("a", 1)], 1: [("a", 1)]}, [by("a")], [1, 1], "it can repeat step 2 for ever"),
        ({0: [("a", 1)], 1: [("a", 1), ("a", 9)]}, [by("a")], None, ""),
        (FLICKERING, [by("a"), by("b")], [1, 2, 1], "it can repeat steps 2 to 3 for ever"),
        (FLICKERING, [by("a"), by("b", strong=True)], None, ""),
    ],
    ids=["fair", "no fairness", "another's move", "in vain", "not only in vain", "weak", "strong"],
)
def test_what_fairness_rules_out(moves, fair, visited, said, tmp_path):
    report = explore(spec := must_reach(9, maze(moves), fair))
    assert report.verdict == ("violation" if visited else "pass")
    if visited:
        assert [to for _, to in report.violation.actions] == visited
        assert said in replayed(tmp_path, report.violation.trace, spec).violation.note


def has_a_fair_lasso(moves, goal, fair):
    """By trying every set of steps as those that a history takes for ever."""

    def reach(starts, edges):
        found = set(starts)
        for _ in moves:
            found |= {to for at, _, to in edges if at in found}
        return found

    edges = [(at, who, to) for at in moves for who, to in moves[at] if to != goal]
    due = reach([to for at, _, to in edges if at == 0], edges)
    moving = [it for it in edges if it[0] != it[2] and it[0] in due]
    loops = [({at}, ()) for at in due] + [
        ({it[0] for it in loop} | {it[2] for it in loop}, loop)
        for size in range(2, len(moving) + 1)
        for loop in combinations(moving, size)
    ]
    for states, loop in loops:
        able = [{who for who, to in moves[at] if to != at} for at in states]
        is_fair = all(
            any(it[1] == who for it in loop) or not (any if strong else all)(who in it for it in able)
            for who, strong in fair.items()
        )
        if is_fair and all(reach([at], loop) == states for at in states):
            return True
    return False


def test_the_search_agrees_with_brute_force_on_random_mazes():
    verdicts = []
    for seed in range(300):
        random, ways = Random(seed), list(product("abc", range(5)))
        moves = {at: random.sample(ways, random.randint(2, 3)) for at in range(4)}
        fair = {who: random.random() < 0.5 for who in "abc"}
        spec = must_reach(4, maze(moves), [by(who, strong=it) for who, it in fair.items()])
        verdicts.append(explore(spec).verdict == "violation")
        assert verdicts[-1] == has_a_fair_lasso(moves, 4, fair), seed
    assert 50 < sum(verdicts) < 250


def lock(each, **options):
    """Two clients take turns or not, as they please. The state is who holds the lock."""
    spec = Spec(
        "lock",
        "",
        lambda holder: [(holder, "release")] if holder else [("A", "take"), ("B", "take")],
        lambda holder, action: ("" if holder else action[0], None),
        **options,
    )
    fair = Fair("clients keep acting", lambda step: True, each=each, strong=True)
    spec.leads_to("A gives it up", lambda step: step.action == ("A", "release"), fair=[fair])(
        lambda step: step.after == "A"
    )
    return spec


@pytest.mark.parametrize("options", [{}, {"symmetry": bool}], ids=["whole", "symmetric"])
def test_fairness_to_each_writer_is_judged_on_real_states_under_symmetry(options):
    assert explore(lock(lambda step: step.action[0], **options)).verdict == "pass"
    starved = explore(lock(None, **options)).violation
    assert starved.actions[-2:] == [("B", "take"), ("B", "release")]


def test_a_free_cycle_under_symmetry_goes_round_until_the_very_state_is_back(tmp_path):
    progress = Progress(lambda _: True, "LIVE-1", is_work=lambda step: True, loop_rule="LIVE-2")
    spec = maze({0: [("a", 1)], 1: [("a", 2)], 2: [("a", 1)]}, symmetry=bool, progress=progress)
    found = explore(spec).violation
    assert (found.rules, [to for _, to in found.actions]) == (["LIVE-2"], [1, 2, 1])
    assert replayed(tmp_path, found.trace, spec).violation.rules == ["LIVE-2"]
    assert (
        replayed(tmp_path, found.trace, evolve(spec, step=lambda at, move: (at + 1 or 9, None))).violation
        is None
    )


@pytest.mark.parametrize(
    ("moves", "visited"), [({0: [("a", 1), ("a", 9)], 1: [("a", 2)], 2: [("a", 3)]}, [1, 2, 3]), ({}, [])]
)
def test_a_stuck_trace_goes_on_to_the_halt_and_fails_until_there_is_a_way_out(moves, visited, tmp_path):
    progress = Progress(lambda at: at == 9, "LIVE-1")
    found = explore(spec := maze(moves, progress=progress)).violation
    assert [to for _, to in found.actions] == visited
    assert replayed(tmp_path, found.trace, spec).violation.rules == ["LIVE-1"]
    mended = maze({**moves, len(visited): [("a", 8)], 8: [("a", 9)]}, progress=progress)
    assert replayed(tmp_path, found.trace, mended).holds


def test_a_lasso_passes_once_it_is_unfair(tmp_path):
    trace = explore(must_reach(9, maze(FLICKERING), [by("a"), by("b")])).violation.trace
    assert replayed(tmp_path, trace, must_reach(9, maze(FLICKERING), [by("b", strong=True)])).holds


def test_a_trace_says_how_many_writers_it_had(tmp_path):
    spec = Spec(
        "count",
        lambda most: 0,
        lambda most, at: ["add"] * (at < most),
        lambda most, at, _: (at + 1, None),
        scopes=[2],
        writers=Writers(lambda most, count: count),
        progress=Progress(lambda most, at: at < 4, "LIVE-1"),
    )
    assert explore(spec).verdict == "pass"
    found = explore(with_writers(spec, 5)).violation
    assert len(replayed(tmp_path, found.trace, spec).violation.rows) == 5


def test_a_trigger_that_never_comes_is_vacuous_and_a_rule_that_raises_is_named(tmp_path):
    assert explore(must_reach(9, maze(FLICKERING), [], lambda step: False)).verdict == "incomplete"
    spec = must_reach(9, maze(FLICKERING), [Fair("it goes on", lambda step: 1 / (step.after - 2))])
    found = explore(spec).violation
    assert (len(found.actions), "ZeroDivisionError" in found.error) == (2, True)
    assert replayed(tmp_path, found.trace, spec).violation.error == found.error


def test_a_search_for_a_lasso_that_is_cut_short_is_no_pass():
    spec = must_reach(
        9, maze({at: [("a", at + 1)] for at in range(9)}, symmetry=lambda at: min(at, 2)), [by("a")]
    )
    assert "history that never ends" in explore(spec, max_states=5).gaps[0]


def test_a_report_says_whether_progress_was_examined():
    assert "progress not examined: maze has no" in str(report := check(maze(FLICKERING)))
    assert report.as_json()["progress"] == {"maze": []}
    spec = must_reach(9, maze(FLICKERING), [by("a"), by("b", strong=True)])
    assert explore(spec).as_json()["progress"] == {"maze": ["<lambda>"]}
    assert "progress not examined: only" in str(fuzz(spec, seconds=0.1))


@pytest.mark.parametrize(
    ("lines", "said"),
    [
        ("loop_from: 1", "needs `breaks`"),
        ("breaks: X", "has no rule against being stuck"),
        ("breaks: X\nloop_from: 1", "there is no rule against a loop 'X'"),
        ("breaks: X\nloop_from: 3", "from 1 to 2, not 3"),
        ("writers: 3", "has no number of writers"),
    ],
)
def test_a_bad_ending_is_named(lines, said, tmp_path):
    with pytest.raises(ScenarioError, match=said):
        replayed(tmp_path, f"{lines}\nsteps: [{{do: a, args: [1]}}]", must_reach(9, maze(FLICKERING), []))
