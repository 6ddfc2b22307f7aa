"""Slips of a spec's author, and quirks of Python, that must not end in a pass."""

import sys
from copy import copy
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

import pytest

from onceward.spec import Program, Progress, Spec, check, explore, fuzz
from onceward.spec.playback import play
from onceward.spec.scenario import ScenarioError, load
from onceward.spec.target import Pair


class Pending(NamedTuple):
    order: int


class Paid(NamedTuple):
    order: int


@dataclass(frozen=True)
class Box:
    held: object


class Swap(NamedTuple):
    expect: int
    do: int = 0


class Put(NamedTuple):
    expected: object


def toggle(actions=("go",), answer="ok", **options):
    return Spec("toggle", 0, lambda _: actions, lambda state, _: (1 - state, answer), **options)


def played(tmp_path, text, spec, adapter=None):
    (path := tmp_path / "s.yaml").write_text(text)
    return play(load(path, [spec]), Pair(spec, adapter))


@pytest.mark.parametrize(
    "wrap", [lambda it: it, lambda it: (1, (it,)), Box, lambda it: frozenset([it]), lambda it: Put(Box(it))]
)
def test_named_tuples_of_different_classes_differ_at_any_depth(wrap):
    pending, paid = wrap(Pending(1)), wrap(Paid(1))
    spec = Spec("shop", pending, lambda _: ["pay"], lambda *_: (paid, paid))

    def shop(answer, state):
        class Shop:
            state = pending

            def apply(self, action):
                self.state = state
                return answer

            def observe(self):
                return self.state

        return Shop

    assert explore(spec).states == 2
    assert check(spec, shop(paid, paid))
    assert check(spec, shop(paid, pending)).violation.differences
    assert check(spec, shop(pending, paid)).violation.differences


class Counter:
    def __init__(self):
        self.seen = []

    def apply(self, action):
        self.seen.append(action)
        return "ok"

    def observe(self):
        return len(self.seen) % 2


def shallow(self):
    twin = object.__new__(type(self))
    twin.seen = self.seen
    return twin


@pytest.mark.parametrize("copier", [lambda self: None, lambda self: 1 / 0, shallow])
def test_a_bad_copy_is_the_adapters_error(copier):
    report = explore(toggle(("go", "run")), type("Copied", (Counter,), {"__copy__": copier}))
    assert report.verdict == "incomplete"
    assert "__copy__" in report.adapter_error


@pytest.mark.parametrize("stage", [explore, lambda spec: fuzz(spec, seconds=5)])
def test_a_step_that_changes_its_state_in_place_is_refused(stage):
    class Purse(dict):
        def __hash__(self):
            return hash(frozenset(self.items()))

    def spend(purse, action):
        purse["coins"] -= 1
        return copy(purse), "spent"

    assert "in place" in stage(Spec("purse", Purse(coins=2), lambda _: ["spend"], spend)).violation.error


@pytest.mark.parametrize("verdict", [iter([False]), (False, "why"), "".isdigit, None])
def test_a_rule_that_gives_no_verdict_does_not_hold(verdict):
    (spec := toggle()).rule()(lambda step: verdict)
    assert "True" in check(spec).violation.error


def test_a_report_is_true_only_if_it_is_a_pass():
    assert check(toggle(), Counter)
    assert not check(toggle(answer="other"), Counter)
    assert not check(toggle(), Counter, seconds=0)


@pytest.mark.parametrize(
    ("expect", "met", "unmet"), [("null", None, 1), ("{}", {}, 1), ("true", True, 1), ("[1]", (1,), (True,))]
)
def test_an_expectation_is_met_by_that_value_alone(tmp_path, expect, met, unmet):
    text = f"steps: [{{do: go, expect: {expect}}}]"
    assert played(tmp_path, text, toggle(answer=met)).holds
    assert played(tmp_path, text, toggle(answer=unmet)).surprise


@pytest.mark.parametrize("actions", [(Put(1), Put(True)), (Swap(0), Swap(1, 2))])
def test_a_saved_trace_takes_the_very_action_that_failed(tmp_path, actions):
    class Faulty:
        def apply(self, action):
            return "wrong" if action is actions[1] else "ok"

    trace = explore(spec := toggle(actions), Faulty).violation.trace
    assert played(tmp_path, trace, spec, Faulty).violation


def test_a_step_that_could_mean_two_actions_is_refused(tmp_path):
    spec = toggle((Put("GO"), Put(Enum("Light", "GO").GO)))
    with pytest.raises(ScenarioError, match="could mean"):
        played(tmp_path, "steps: [{do: Put, expected: GO}]", spec)


def test_progress_takes_no_scope_if_the_spec_has_none():
    assert check(toggle(progress=Progress(lambda state: state == 0, "LIVE-1")))
    assert check(toggle(progress=Progress(lambda state: state == 2, "LIVE-1"))).violation.rules == ["LIVE-1"]


def test_values_that_read_alike_are_shown_with_their_types():
    (found,) = check(toggle(answer=2), type("Wordy", (), {"apply": lambda *_: "2"})).violation.differences
    assert (found.left, found.right) == ("2", "'2'")


def test_only_an_empty_reply_turns_observing_off_and_the_report_says_so():
    def report(observed):
        replies = {"reset": {}, "apply": {"answer": "ok"}, "observe": observed}
        reply = f"print(json.dumps({replies}[json.loads(line)['call']]), flush=True)"
        command = [sys.executable, "-c", f"import json, sys\nfor line in sys.stdin: {reply}"]
        return explore(toggle(), Program(toggle(), command))

    assert "program-reply" in report({"State": 0}).adapter_error
    assert (blind := report({}))
    assert blind.as_json()["answers_only"]
    assert not explore(toggle(), Counter).answers_only
