"""The model has codes and no words. The kernel's wording is free, but it must say what it knows."""

import pickle
import re

import pytest

from authority.explored import explored
from onceward import Done, Effect, Failed, Operation, StoreError

A_GAP = re.compile(r"(?<!not )(?<!or )None")  # Where something should have been put in.
MUST_SAY = {"irreversible-ambiguous": "ExecutorRaisedError", "execution-usage-required": "usage"}


def refusals():
    results = [it.step.result for it in explored().taken if it.step.result and it.step.result.code]
    return {(it.code, it.detail, it.dimension) for it in (*results, *explored().refusals)}


def test_every_refusal_is_explained():
    assert len({code for code, _, _ in refusals()}) >= 20
    for code, detail, dimension in refusals():
        assert " " in detail and not A_GAP.search(detail)
        assert MUST_SAY.get(code, "") in detail
        assert dimension in (None, "allowed_paths") or dimension in detail


@pytest.mark.parametrize(("usage", "whose"), [({"commands": 25}, "node 'a'"), ({"tokens": 9}, "subject")])
def test_an_exhausted_budget_says_whose_it_is(bench, usage, whose):
    bench.started(limits={"tokens": 9}).answer = lambda effect: Done(usage=usage)
    assert whose in bench.do("perform", node="a", effects=[Effect("x", "work"), Effect("y", "work")]).detail


def test_an_error_is_the_same_once_printed_or_pickled():
    for error in [*{it.args: it for it in explored().refusals}.values(), StoreError("store-busy", "it is")]:
        copy = pickle.loads(pickle.dumps(error))
        assert (type(copy), vars(copy)) == (type(error), vars(error))
        assert str(copy) == f"{error.code}: {error.detail}"


def test_a_failed_effect_shows_its_reason(bench):
    bench.started().answer = lambda effect: Failed("the card was declined", {})
    bench.perform()
    assert bench.status.effects["x"].error == "the card was declined"


def test_an_operation_prints_what_it_is():
    printed = repr(Operation("perform", node="a", effects=[Effect("x", "work")]))
    assert all(repr(it) in printed for it in ("perform", "a", "x", "work"))
    assert repr(Operation("stop")) == "Operation('stop')"
