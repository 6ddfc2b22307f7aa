"""The search in batches finds just what one that goes step by step does, on any number of cores."""

import os
from copy import copy
from typing import NamedTuple

import attrs
import pytest

from onceward.adapters import authority, driver
from onceward.spec import Spec, forks, search, sharing, sweep
from onceward.spec.layout import Layout
from onceward.spec.loading import load
from onceward.spec.machine import Machine, by_name
from onceward.spec.mismatch import Mismatch
from onceward.spec.rules import RuleBook
from onceward.spec.target import Target
from spec.conftest import EXAMPLES

needs_fork = pytest.mark.skipif(not forks.CAN_FORK, reason="only Linux shares a scope")


class Up(NamedTuple):
    n: int


class Down(NamedTuple):
    n: int


@attrs.frozen
class Box:
    inside: object


def two_phase(name, managers):
    return Machine(load(f"{EXAMPLES / 'two_phase_commit.py'}:{name}", "spec")[0], managers)


def grid(step=lambda state, axis: None, rule=lambda step: True):
    """Three counters up to 5. `step` may give another pair in place of the usual one."""

    def count(state, axis):
        return step(state, axis) or (tuple(it + (at == axis) for at, it in enumerate(state)), None)

    spec = Spec("grid", (0, 0, 0), lambda state: [at for at, it in enumerate(state) if it < 5], count)
    spec.rule("a corner", lambda step: step.after[0] == 5)(rule)
    return Machine(spec)


class Counters:
    """The grid's implementation, which goes wrong on the steps in `slips`."""

    def __init__(self, *slips):
        self.at, self._slips = (0, 0, 0), slips

    def __copy__(self):
        other = Counters(*self._slips)
        other.at = self.at
        return other

    def apply(self, axis):
        before, self.at = self.at, tuple(it + (at == axis) for at, it in enumerate(self.at))
        return "oops" if (before, axis) in self._slips else None

    def observe(self):
        return self.at


MACHINES = {
    "rules of states": lambda: two_phase("spec", 4),
    "symmetry and progress": lambda: two_phase("symmetric", 5),
    "the authority": lambda: by_name(authority.SPEC)["retries"],
    "the driver": lambda: by_name(driver.SPEC)["the bare driver"],
    "a state breaks a rule": lambda: grid(rule=lambda step: step.after != (1, 4, 4)),
    "a step breaks a rule": lambda: grid(rule=lambda step: (step.before, step.action) != ((1, 3, 4), 1)),
    "a rule is a slip": lambda: grid(rule=lambda step: step.after != (1, 4, 4) or (False, "why")),
    "the model raises": lambda: grid(lambda state, axis: state == (1, 4, 4) and 1 / 0),
    "a list for a pair": lambda: grid(lambda state, axis: state == (1, 4, 4) and [state, None]),
    "a list for a state": lambda: grid(lambda state, axis: state == (1, 4, 4) and (list(state), None)),
    "equal tuples of two classes": lambda: Machine(
        Spec(
            "two classes",
            (0, Up(0)),
            lambda state: "ud" if state[0] < 30 else "",
            lambda state, way: ((state[0] + 1, Down(0) if way == "d" and state[0] > 20 else Up(0)), None),
        )
    ),
}


def step_by_step(target, max_states=search.MAX_STATES):
    """The plainest search: its graph if it ends well, its counts, and the actions up to a failure."""
    graph, oracle, steps = search.Graph(target.machine), target.oracle(), 0
    held = [target.new_adapter and target.new_adapter(*target.machine.arguments)]
    for at, state in enumerate(graph.states):
        counts = len(graph.states), steps
        for action in target.machine.enabled(state):
            try:
                is_new = graph.add(at, oracle.take(state, adapter := copy(held[at]), action))
            except Mismatch as mismatch:
                return (
                    counts,
                    [*(it for _, it in graph.path_to(at)), action],
                    mismatch.culprit,
                    mismatch.rules,
                )
            held, steps = held + [adapter] * is_new, steps + 1
        if len(graph.states) > max_states:
            break
    return (len(graph.states), steps), contents(graph), oracle.witnessed


def contents(graph):
    return repr(graph.states), [graph.path_to(it) for it in range(len(graph.states))], graph.edges


def in_batches(monkeypatch, target, cores=1, max_states=search.MAX_STATES):
    graphs, real = [], search.Graph
    with monkeypatch.context() as patch:
        patch.setattr(sharing, "FEWEST_STATES", 12)
        patch.setattr(sweep, "BATCH", 4 if cores > 1 else 16)
        patch.setattr(search, "Graph", lambda it: graphs.append(real(it)) or graphs[0])
        outcome = search.explore(target, max_states=max_states, spare_cores=lambda: cores - 1)
    counts = outcome.states, outcome.steps
    if found := outcome.violation:
        return counts, found.actions, found.culprit, found.rules
    return counts, contents(graphs[0]), outcome.witnessed


@pytest.mark.parametrize("cores", [1, pytest.param(3, marks=needs_fork)])
@pytest.mark.parametrize("name", MACHINES)
def test_it_gives_the_same_graph_counts_and_violation(monkeypatch, name, cores):
    expected = step_by_step(target := Target(MACHINES[name]()))
    assert expected[0][0] > 30
    assert in_batches(monkeypatch, target, cores) == expected


@pytest.mark.parametrize("broken", [None, (3, 0, 0), (1, 1, 1), (0, 0, 3)])
@pytest.mark.parametrize("raises", [None, (2, 0, 0), (0, 0, 2)])
@pytest.mark.parametrize("slips", [(), [((1, 1, 0), 2)], [((0, 1, 1), 0), ((1, 0, 1), 2)]])
def test_of_several_failures_in_one_batch_the_first_is_reported(monkeypatch, broken, raises, slips):
    machine = grid(
        lambda state, axis: (state, axis) == (raises, 2) and 1 / 0, lambda step: step.after != broken
    )
    target = Target(machine, lambda: Counters(*slips))
    assert in_batches(monkeypatch, target) == step_by_step(target)


@pytest.mark.parametrize("cores", [1, pytest.param(2, marks=needs_fork)])
@pytest.mark.parametrize("bound", [1, 100, 700])
def test_it_stops_at_the_same_state(monkeypatch, bound, cores):
    target = Target(two_phase("spec", 4))
    assert in_batches(monkeypatch, target, cores, bound) == step_by_step(target, bound)


@needs_fork
@pytest.mark.parametrize("dies", [False, True])
def test_other_processes_take_part_and_one_that_dies_loses_nothing(monkeypatch, tmp_path, dies):
    parent, ours = os.getpid(), []

    def step(state, axis):
        ours.append(state)
        if os.getpid() != parent:
            (tmp_path / "seen").touch()
            if dies:
                os._exit(1)

    found, taken = in_batches(monkeypatch, Target(grid(step)), cores=2), len(ours)
    assert (tmp_path / "seen").exists()
    assert found == step_by_step(Target(grid()))
    assert (taken == found[0][1]) if dies else (taken < found[0][1])


@needs_fork
def test_a_process_that_cannot_be_started_loses_nothing(monkeypatch):
    def refuse():
        raise OSError("out of memory")

    monkeypatch.setattr(os, "fork", refuse)
    assert in_batches(monkeypatch, Target(grid()), cores=2) == step_by_step(Target(grid()))


@pytest.mark.parametrize(
    "wrap",
    [
        lambda it: it,
        lambda it: (1, (it,)),
        lambda it: frozenset({it, 2}),
        lambda it: Box(Box(it)),
        lambda it: Up({"key": it}),
        lambda it: {it: 1},
    ],
)
@pytest.mark.parametrize("other", [Down(1), (1,)])
def test_an_equal_tuple_of_another_class_is_noticed_at_any_depth(wrap, other):
    layout = Layout()
    assert layout.tells_apart([None, wrap(Up(1)), wrap(Up(2))], [wrap(Up(1))])
    assert not layout.tells_apart([], [wrap(Up(2)), wrap(other)])


@pytest.mark.parametrize(
    ("invariant", "is_of_a_state"),
    [
        (lambda step: step.after.n > 0, True),
        (lambda it: all(n in it.after for n in it.after.other), True),
        (lambda step: step.after != step.before, False),
        (lambda step: all(n in step.before for n in step.after), False),
        (lambda step: getattr(step, "answer", None), False),
        (lambda step: step[3], False),
        (lambda *steps: steps[0].before, False),
        (lambda step: locals()["st" + "ep"].before, False),
    ],
)
def test_a_rule_is_put_to_states_only_if_it_can_read_nothing_else(invariant, is_of_a_state):
    assert RuleBook().rule()(invariant).is_of_a_state == is_of_a_state
    assert RuleBook().rule("as a witness", invariant)(lambda step: True).is_of_a_state == is_of_a_state
    assert not RuleBook().rule(on=(Up,))(invariant).is_of_a_state
