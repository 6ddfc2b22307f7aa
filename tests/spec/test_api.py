"""`onceward.spec` on systems that are not ours."""

import runpy
import subprocess
import sys
from dataclasses import dataclass, replace
from enum import Enum
from pathlib import Path
from typing import NamedTuple

import pytest
from attrs import evolve

from onceward.spec import Progress, Spec, assert_holds, check, explore, fuzz

EXAMPLES = Path(__file__).parents[2] / "examples"
TWO_PHASE = runpy.run_path(str(EXAMPLES / "two_phase_commit.py"))


class Stock(NamedTuple):
    left: int = 2
    sold: int = 0


class Buy(NamedTuple):
    count: int


class Return(NamedTuple):
    count: int


class Sold(NamedTuple):
    count: int


class Refused(NamedTuple):
    count: int


def enabled(stock):
    return [Buy(1), Buy(2), *[Return(1)] * bool(stock.sold)]


def step(stock, action):
    count = action.count if isinstance(action, Buy) else -action.count
    if count > stock.left:
        return stock, Refused(count)
    return Stock(stock.left - count, stock.sold + count), Sold(count)


@pytest.fixture
def spec():
    spec = Spec("shop", initial=Stock(), enabled=enabled, step=step)

    @spec.rule("too many are asked for", lambda step: isinstance(step.answer, Refused))
    def never_oversold(step):
        """STOCK-1: Nothing is sold that is not there.

        The buyer would have paid for nothing.
        """
        return not isinstance(step.answer, Sold) or step.answer.count <= step.before.left

    return spec


class Shop:
    slack = 0

    def __init__(self):
        self.left, self.sold = 2, 0

    def apply(self, action):
        count = action.count if isinstance(action, Buy) else -action.count
        if count > self.left + self.slack:
            return self.refuse(count)
        self.left, self.sold = self.left - count, self.sold + count
        return Sold(count)

    def refuse(self, count):
        return Refused(count)


class Observed(Shop):
    def observe(self):
        return Stock(self.left, self.sold)


class Copied(Observed):
    def __copy__(self):
        other = type(self)()
        other.left, other.sold = self.left, self.sold
        return other


def variant(base, **members):
    return type("Variant", (base,), members)


@pytest.mark.parametrize(
    ("managers", "states"), [(3, 288), (5, 8_832), pytest.param(7, 296_448, marks=pytest.mark.long)]
)
def test_two_phase_commit_has_its_known_states(managers, states):
    report = explore(evolve(TWO_PHASE["spec"], scopes=[managers]))
    assert (report.verdict, report.states) == ("pass", states)


def test_under_symmetry_there_are_fewer_states_and_a_trace_is_still_a_real_history():
    spec = evolve(TWO_PHASE["symmetric"], scopes=[3])
    assert explore(spec).states == 80

    def hasty(managers, state):
        return [*TWO_PHASE["enabled"](managers, state), *[("decide", "committed")] * bool(state.heard)]

    state, found = spec.initial(3), explore(evolve(spec, enabled=hasty)).violation
    for action in found.actions:
        assert action in hasty(3, state)
        state, _ = spec.step(3, state, action)
    assert (found.rules, len(found.actions), {"committed", "aborted"} <= set(state.managers)) == (
        ["COMMIT-1"],
        5,
        True,
    )


@pytest.mark.parametrize("adapter", [None, Shop, Observed, Copied])
def test_what_keeps_to_its_model_passes(spec, adapter):
    report = assert_holds(spec, adapter)
    assert (report.states, report.violation, "PASS" in str(report)) == (3, None, True)


@pytest.mark.parametrize("base", [Shop, Observed, Copied])
def test_a_fault_gets_its_rule_and_a_shortest_trace(spec, base):
    """`Sold(2)` equals `Refused(2)`, as tuples."""
    report = check(spec, variant(base, slack=1))
    assert (report.verdict, report.violation.rules) == ("violation", ["STOCK-1"])
    assert [(type(it), *it) for it in report.violation.actions] == [(Buy, 1), (Buy, 2)]
    with pytest.raises(AssertionError, match=r"(?s)Buy\(count: 2\).*implementation breaks STOCK-1"):
        assert_holds(spec, variant(base, slack=1))


def test_fuzzing_finds_it_too_and_cuts_it_down(spec):
    assert len(fuzz(spec, variant(Shop, slack=1), seconds=60).violation.actions) == 2


def test_a_refusal_that_changes_what_cannot_be_seen_is_found_by_exploring(spec):
    def refuse(self, count):
        self.left = 0
        return Refused(count)

    found = explore(spec, variant(Shop, refuse=refuse)).violation
    assert (found.actions, found.differences[0].right) == ([Buy(1), Buy(2), Buy(1)], "Refused(count: 1)")
    assert found.note.startswith("Step 2 must change nothing, but changed its state")


def test_a_state_that_differs_is_found_at_once(spec):
    found = check(spec, variant(Observed, observe=lambda self: Stock(self.left, 0))).violation
    assert (found.actions, [it.path for it in found.differences]) == ([Buy(1)], ["sold"])


def test_an_adapter_that_starts_elsewhere_is_told_so(spec):
    found = check(spec, variant(Observed, observe=lambda self: Stock(5, 0))).violation
    assert (found.actions, [it.path for it in found.differences]) == ([], ["left"])


@pytest.mark.parametrize(
    "observe",
    [lambda self: {"left": self.left}, lambda self: Stock(self.left), lambda self: Stock(left=self.left)],
    ids=["a dict", "by position", "by name"],
)
def test_a_field_that_is_compared_but_not_observed_is_the_adapters_error(spec, observe):
    report = check(spec, variant(Shop, observe=observe))
    assert (report.verdict, report.violation) == ("incomplete", None)
    assert "adapter" in report.gaps[0] and "leaves out `sold`" in report.gaps[0]
    assert Stock() == Stock(2, 0)


def test_a_spec_may_say_that_less_is_observed(spec):
    partial = evolve(spec, observable=lambda stock: {"left": stock.left})
    assert check(partial, variant(Shop, observe=lambda self: {"left": self.left})).verdict == "pass"
    assert check(partial, variant(Shop, observe=lambda self: {"left": 2})).verdict == "violation"


def test_an_exception_is_a_violation_with_its_place(spec):
    found = check(spec, variant(Shop, refuse=lambda self, count: 1 / 0)).violation
    assert (found.culprit, len(found.actions)) == ("kernel", 2)
    assert "ZeroDivisionError" in found.error and "test_api.py:" in found.error


def test_each_adapter_is_closed(spec):
    open_ones = set()

    class Closed(Shop):
        def __init__(self):
            super().__init__()
            open_ones.add(self)

        def close(self):
            open_ones.remove(self)

    assert (check(spec, Closed).verdict, open_ones) == ("pass", set())


def test_a_rule_whose_hard_case_never_comes_is_no_pass(spec):
    report = check(evolve(spec, enabled=lambda stock: [Buy(1)] * bool(stock.left)))
    assert (report.verdict, report.gaps) == (
        "incomplete",
        ["STOCK-1 is vacuous: its witness was never reached"],
    )


def test_a_spec_with_no_steps_is_no_pass():
    assert check(Spec("still", 0, lambda state: [], None)).verdict == "incomplete"


@pytest.mark.parametrize(
    ("options", "said"), [({"max_states": 50}, "50 states"), ({"seconds": 0}, "not finished")]
)
def test_a_model_without_end_is_stopped_and_says_so(options, said):
    report = check(Spec("counter", 0, lambda n: ["tick"], lambda n, action: (n + 1, None)), **options)
    assert (report.verdict, said in report.gaps[0]) == ("incomplete", True)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"step": lambda stock, action: stock}, "must return (state, answer)"),
        ({"step": lambda stock, action: ([1], None)}, "unhashable"),
        ({"initial": {}}, "no hashable initial state"),
        ({"enabled": lambda stock: stock.missing}, "AttributeError"),
    ],
)
def test_a_mistake_in_the_model_is_named(spec, change, said):
    found = check(evolve(spec, **change)).violation
    assert (found.culprit, said in found.error) == ("model", True)


class Light(Enum):
    OFF, ON = 1, 2


@dataclass(frozen=True)
class Room:
    light: Light = Light.OFF
    people: frozenset[str] = frozenset()


def test_dataclasses_enums_and_sets_will_do_and_may_be_observed_as_plain_data():
    def step(room, action):
        if isinstance(action, Light):
            return replace(room, light=action), action
        return replace(room, people=room.people ^ {action}), None

    class House:
        def __init__(self):
            self.seen = {"light": "OFF", "people": []}

        def apply(self, action):
            if isinstance(action, Light):
                self.seen["light"] = action.name
                return action.name
            self.seen["people"] = list({*self.seen["people"]} ^ {action})
            return None

        def observe(self):
            return self.seen

    assert assert_holds(Spec("room", Room(), lambda room: {*Light, "ann", "bob"}, step), House).states == 8


@pytest.mark.parametrize(
    ("moves", "rule", "actions"),
    [
        ({0: [1, 2], 1: [3], 2: [], 3: []}, "LIVE-1", [2]),
        ({0: [1], 1: [2, 3], 2: [1], 3: []}, "LIVE-2", [1, 2, 1]),
    ],
    ids=["stuck", "a free cycle"],
)
def test_progress_is_judged_on_the_whole_graph(moves, rule, actions):
    progress = Progress(lambda at: at == 3, "LIVE-1", is_work=lambda step: True, loop_rule="LIVE-2")
    found = explore(Spec("maze", 0, moves.get, lambda at, to: (to, None), progress=progress)).violation
    assert (found.rules, found.actions) == ([rule], actions)


def test_the_engine_loads_nothing_of_our_own_product():
    lease = str(EXAMPLES / "lease.py")
    code = f"import runpy, sys; runpy.run_path({lease!r}, run_name='__main__'); print(*sys.modules)"
    said = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout
    ours = {it.split(".")[1] for it in said.split() if it.startswith("onceward.")}
    assert ("PASS" in said, ours) == (True, {"spec", "text"})
