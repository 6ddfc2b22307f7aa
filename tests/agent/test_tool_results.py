"""What a function returns is run to its end, and none of it is lost on its way to the model."""

import contextlib
import dataclasses
import gc
import itertools
import json
import os
import sqlite3
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from decimal import Decimal
from pathlib import Path
from types import MappingProxyType
from typing import Any

import psycopg
import pytest
from pydantic import BaseModel, Field, SecretStr

from onceward import Done, Effect, Happened, Kernel, Operation, ToolContext, tool
from onceward.agent.calling import Calling
from onceward.agent.tools.results import result_text
from onceward.agent.waiting import Waiter
from onceward.runner import lazy
from onceward.runner.lazy import finish

wait = Calling(Waiter(), may_cut=False).block_on


@dataclasses.dataclass
class Box:
    item: Any


class Parcel(BaseModel):
    item: Any
    token: SecretStr = Field(SecretStr("hunter2"), exclude=True)


async def later(work):
    return work()


def yielding(work):
    yield work()


async def streaming(work):
    yield work()


class Query:
    def __init__(self, work):
        self._work = work

    def __iter__(self):
        yield self._work()


def in_a_thread(work):
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(lambda: later(work))


LAZY = {
    "coroutine": (later, "X"),
    "coroutine of a coroutine": (lambda work: later(lambda: later(work)), "X"),
    "future": (in_a_thread, "X"),
    "generator": (yielding, '["X"]'),
    "async generator": (streaming, '["X"]'),
    "map": (lambda work: map(lambda _: work(), [0]), '["X"]'),  # noqa: C417
    "iterable": (Query, '["X"]'),
    "mixed": (lambda work: streaming(lambda: yielding(lambda: later(work))), '[["X"]]'),
    "in a dict": (lambda work: {"b": 1, "a": (later(work),)}, '{"b":1,"a":["X"]}'),
    "in a dataclass": (lambda work: Box(yielding(work)), '{"item":["X"]}'),
    "in a model": (lambda work: Parcel(item=later(work)), '{"item":"X"}'),
    "twice": (lambda work: [later(work)] * 2, '["X","X"]'),
}
each_lazy = pytest.mark.parametrize(("defer", "text"), LAZY.values(), ids=LAZY)


def run(function):
    return finish(tool(function, name="act").invoke({}, ToolContext("key")), wait)


@each_lazy
def test_lazy_work_is_done_once(world, defer, text):
    value = run(lambda: defer(lambda: world.do("paid") or "X"))
    assert (result_text(value), world.effects) == (text, ["paid"])


@each_lazy
def test_what_lazy_work_raises_passes_through(defer, text):
    with pytest.raises(ZeroDivisionError):
        run(lambda: defer(lambda: 1 / 0))


@pytest.mark.parametrize("defer", [it for name, (it, _) in LAZY.items() if name != "future"])
def test_lazy_work_cannot_enter_a_gated_tool(world, defer):
    tools = [world.refund(approval=True)]
    with pytest.raises(Exception, match="needs approval"):
        run(lambda: defer(lambda: tools[0]("7")))
    assert world.effects == []


@pytest.mark.filterwarnings("ignore:coroutine .* was never awaited")
def test_what_cannot_be_finished_is_no_success(monkeypatch):
    async def endless():
        while True:
            yield 1

    def chain():
        return later(chain)

    monkeypatch.setattr(lazy, "MAX_ITEMS", 50)
    for function in (
        lambda: itertools.count(),
        lambda: endless(),
        chain,
        lambda: contextlib.contextmanager(yielding)(int),
    ):
        with pytest.raises(lazy.UnfinishedResult):
            run(function)
    gc.collect()  # So that the coroutine that was given up warns here.


def test_a_finished_value_is_not_copied_and_a_probe_s_answer_stays_one():
    value = {"box": Box([1])}
    value["itself"] = value
    assert finish(value, wait) is value
    assert finish(later(lambda: Happened(yielding(int))), wait) == Happened([0])


def test_sqlite_rows_are_readable():
    with contextlib.closing(sqlite3.connect(":memory:")) as db:
        db.row_factory = sqlite3.Row
        db.execute("create table t (name, id, photo)")
        assert run(lambda: db.execute("insert into t values ('ann', 7, x'ff')")) == {"rowcount": 1}
        rows = run(lambda: db.execute("select *, 8 as id from t"))
    assert result_text(rows) == r'[{"name":"ann","id":7,"photo":"\\xff","id (4)":8}]'


def test_a_postgres_cursor_is_read_only_if_it_has_rows(postgres):
    with psycopg.connect(postgres.empty_database()) as db:
        db.execute("create temporary table t (id int)")
        assert run(lambda: db.execute("insert into t values (7)")) == {"rowcount": 1}
        assert run(lambda: db.execute("select * from t")) == [(7,)]


class Plain:
    key = "hunter2"


class Broken:
    def __str__(self):
        raise OSError("hunter2")


def looped():
    value = []
    value.append(value)
    return value


UNDECODABLE = os.fsdecode(b"caf\xe9")
SHOWN = {
    "undecodable": (UNDECODABLE, r"caf\udce9"),
    "undecodable path": (Path(UNDECODABLE), r"caf\udce9"),
    "undecodable key": ({UNDECODABLE: 1, (1, 2): 2}, {r"caf\udce9": 1, "1,2": 2}),
    "bytes": (b"a\xff", r"a\xff"),
    "named tuple": (namedtuple("Row", "b a")(1, Decimal("2.0")), {"b": 1, "a": "2.0"}),
    "mapping": (MappingProxyType({"b": date(2030, 1, 2)}), {"b": "2030-01-02"}),
    "no text of its own": (Plain(), "[Plain object]"),
    "function": (later, "[function later]"),
    "exception": (OSError("hunter2"), "[OSError object]"),
    "broken": (Broken(), "[Broken that could not be encoded]"),
    "secret": (SecretStr("hunter2"), "**********"),
    "loop": (looped(), ["[list that is nested too deep, or holds itself]"]),
}


@pytest.mark.parametrize("hold", [lambda item: {"item": item}, Box])
@pytest.mark.parametrize(("value", "shown"), SHOWN.values(), ids=SHOWN)
def test_an_awkward_part_costs_nothing_else(value, shown, hold):
    text = result_text({"z": 1, "held": hold(value), "a": 2})
    assert json.dumps(json.loads(text.encode())) == json.dumps({"z": 1, "held": {"item": shown}, "a": 2})


def test_an_undecodable_text_keeps_the_rest():
    assert result_text(f"a.txt {UNDECODABLE}") == r"a.txt caf\udce9"


def test_a_model_with_an_awkward_part_keeps_the_rest_and_hides_what_it_excludes():
    text = result_text(Parcel(item=[b"\xff", UNDECODABLE, Plain(), OSError("hunter2")]))
    assert json.loads(text) == {"item": [r"\xff", r"caf\udce9", "[Plain object]", "[OSError object]"]}


def perform(kernel, effect_class="irreversible"):
    operation = Operation("perform", node="pay", effects=[Effect("e", "pay", effect_class=effect_class)])
    return kernel.run(operation, kernel.issue_permit("s", operation))


@contextlib.contextmanager
def started(world, **host):
    with Kernel.open(world.url, **host) as kernel:
        kernel.create("s", nodes={"pay": {"commands": 5}})
        start = Operation("start", node="pay")
        kernel.run(start, kernel.issue_permit("s", start))
        yield kernel


def test_a_kernel_consumes_a_generator_in_done(world):
    def pay():
        world.do("paid")
        return "X"

    with started(world, executor=lambda effect: Done({"all": yielding(pay)}, {})) as kernel:
        assert (perform(kernel).values, world.effects) == ({"e": {"all": ["X"]}}, ["paid"])


@pytest.mark.parametrize("defer", [later, streaming, yielding, lambda work: [later(work)]])
def test_a_kernel_takes_no_unfinished_value_for_success(world, defer):
    with started(world, executor=lambda effect: Done(defer(lambda: 1 / 0), {"commands": 2})) as kernel:
        assert perform(kernel).code == "irreversible-ambiguous"
        assert kernel.status("s").nodes["pay"].used["commands"] == 2


@pytest.mark.parametrize(
    "answer", [lambda: later(bool), lambda: yielding(bool), lambda: Happened(later(int))]
)
def test_a_kernel_takes_no_unfinished_probe_for_an_answer(world, answer):
    def executor(effect):
        world.do("paid")
        raise TimeoutError

    with started(world, executor=executor, probe=lambda effect: answer()) as kernel:
        perform(kernel, "probeable")
        assert (perform(kernel, "probeable").code, world.effects) == ("reconciliation-required", ["paid"])
