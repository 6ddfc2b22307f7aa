"""A violation blames only what is known to be at fault, and its trace shows it again."""

from dataclasses import dataclass
from typing import NamedTuple

import pytest
from attrs import evolve

from onceward.spec import Spec, explore
from onceward.spec.playback import play
from onceward.spec.scenario import load
from onceward.spec.target import Pair


class Till(NamedTuple):
    coins: int = 0
    notes: int = 0


class Shop(NamedTuple):
    till: Till
    sold: int


class Reply(NamedTuple):
    code: str | None
    change: int


def sell(shop, action):
    if shop.sold == 2:
        return shop, Reply("sold-out", 0)
    return Shop(Till(shop.sold + 1, shop.sold), shop.sold + 1), Reply(None, 0)


SPEC = Spec("shop", Shop(Till(), 0), lambda shop: ["sell"], sell)


@SPEC.rule("none is left", lambda step: step.answer.code, answers_for=("sold-out", "coins", "change"))
def in_stock(step):
    """STOCK-1: At most two are sold."""
    return step.after.sold <= 2


def adapter(answer=lambda it: it, observed=lambda it: it):
    class Adapter:
        shop = SPEC.initial

        def apply(self, action):
            self.shop, reply = sell(self.shop, action)
            return answer(reply)

        def observe(self):
            return observed(self.shop)

    return Adapter


def last_line(report):
    return str(report).splitlines()[-1].rpartition(" (")[0]


@pytest.mark.parametrize(
    ("faulty", "rules", "said"),
    [
        (adapter(observed=lambda it: it._replace(sold=it.sold * 3)), ["STOCK-1"], "STOCK-1"),
        (adapter(lambda it: it._replace(code=None)), ["STOCK-1"], "STOCK-1"),
        (
            adapter(lambda it: it._replace(change=5)),
            [],
            "the model and the implementation differ in answer.change",
        ),
        (
            adapter(observed=lambda it: it._replace(till=Till(0, 0))),
            [],
            "the model and the implementation differ in till.coins",
        ),
        (adapter(lambda it: 1 / 0 if it.code else it), [], "the implementation failed: ZeroDivisionError"),
    ],
    ids=["an invariant fails", "a decision differs", "an answer's field", "a state's field", "an exception"],
)
def test_a_rule_is_named_only_if_its_invariant_fails_or_its_decision_differs(faulty, rules, said):
    report = explore(SPEC, faulty)
    assert (report.violation.rules, last_line(report).startswith(f"VIOLATION {said}")) == (rules, True)


@pytest.mark.parametrize(
    ("forgetful", "field"),
    [
        (adapter(observed=lambda it: Shop(Till(it.till.coins), it.sold)), "till.notes"),
        (adapter(observed=lambda it: Shop(it.till)), "sold"),
        (adapter(lambda it: Reply(it.code)), "change"),
    ],
)
def test_a_field_that_the_adapter_forgot_is_its_own_error(forgetful, field):
    report = explore(SPEC, forgetful)
    assert (report.violation, f"leaves out `{field}`" in report.adapter_error) == (None, True)


@dataclass(unsafe_hash=True)
class Cell:
    value: int = 0


def _in_place(cell, action):
    cell.value += action == "second"
    return cell, None


def _model(**changes):
    return lambda: (evolve(SPEC, **changes), None)


FAILURES = {
    "another start": lambda: (SPEC, adapter(observed=lambda it: it._replace(sold=1))),
    "no start": lambda: (SPEC, lambda: 1 / 0),
    "no initial state": _model(initial=[]),
    "nothing enabled at the start": _model(enabled=lambda shop: 1 / 0),
    "nothing enabled later": _model(enabled=lambda shop: ["sell"] * (1 // (1 - shop.sold))),
    "no symmetry later": _model(symmetry=lambda shop: 1 // (1 - shop.sold)),
    "a state that cannot be hashed": _model(step=lambda shop, action: (Shop([], 0), Reply(None, 0))),
    "a state changed in place": lambda: (
        Spec("cell", Cell(), lambda _: ["first", "second"], _in_place),
        None,
    ),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure_outside_any_step_saves_a_trace_that_replays(tmp_path, failure):
    found = explore(*FAILURES[failure]()).violation
    (path := tmp_path / "t.yaml").write_text(found.trace)
    spec, faulty = FAILURES[failure]()
    again = play(load(path, [spec]), Pair(spec, faulty), lenient=True).violation
    assert again.differences == found.differences and str(again.error).endswith(str(found.error))
    if spec.name == SPEC.name:
        assert play(load(path, [SPEC]), Pair(SPEC, adapter()), lenient=True).verdict == "pass"


def test_a_replay_says_when_the_model_no_longer_answers_as_it_did(tmp_path):
    (path := tmp_path / "t.yaml").write_text("steps: [{do: sell, expect: sold-out}]")
    playback = play(load(path, [SPEC]), lenient=True)
    assert (playback.verdict, playback.drift.partition(",")[0]) == ("pass", "step 1: expected sold-out")
