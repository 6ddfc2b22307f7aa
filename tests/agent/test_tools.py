import asyncio
import datetime
import functools
import threading
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from onceward import InvalidInput
from onceward.agent.tools.results import result_text
from onceward.agent.tools.tool import tool
from onceward.runner.functions import ToolContext, ToolError


class Address(BaseModel):
    city: str


@tool(approval=True)
def ship(
    order: str,
    boxes: Annotated[int, Field(gt=0)],
    context: ToolContext,
    to: Address | None = None,
    on: datetime.date | None = None,
    speed: Literal["slow", "fast"] = "slow",
) -> str:
    """Ship an order.

    Args:
        order: Its number.
    """
    context.report_usage(commands=boxes)
    return f"{order} to {to and to.city} on {on!r}, as {context.idempotency_key}"


def test_the_schema_comes_from_hints_and_docstring():
    assert (ship.name, ship.description, ship.effect_class) == ("ship", "Ship an order.", "irreversible")
    assert ship.parameters["required"] == ["order", "boxes"]
    assert list(ship.parameters["properties"]) == ["order", "boxes", "to", "on", "speed"]
    assert ship.parameters["properties"]["order"] == {"type": "string", "description": "Its number."}


def test_a_call_gets_declared_types_and_its_context():
    context = ToolContext("key-1")
    checked = ship.check('{"order": "7", "boxes": 2, "to": {"city": "Oslo"}, "on": "2030-01-02"}')
    assert ship.invoke(checked, context) == "7 to Oslo on datetime.date(2030, 1, 2), as key-1"
    assert context.usage == {"commands": 2}


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        ({"order": "7"}, "boxes: required"),
        ({"order": "7", "boxes": True}, "boxes: Input should be a valid integer"),
        ({"order": "7", "boxes": 0}, "boxes: Input should be greater than 0"),
        ({"order": "7", "boxes": 1, "context": {}}, "context: no such argument"),
        ({"order": "7", "boxes": 1, "to": {}}, "to.city: required"),
        ('{"order": "7', "Invalid JSON"),
        ([1], "should be an object"),
        ({"order": object()}, "not JSON"),
        ("[" * 100_000, "Invalid JSON"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_arguments_are_named_for_the_model(arguments, problem):
    with pytest.raises(ToolError, match=problem):
        ship.check(arguments)


def test_functions_methods_and_partials_stay_callable():
    class Till:
        total = 5

        @tool
        async def add(self, cents: int) -> int:
            return self.total + cents

    def scale(by: int, json: int, _schema: int = 1) -> int:
        return by * json * _schema

    add, double = Till().add, tool(functools.partial(scale, 2), name="double")
    assert asyncio.run(add(1)) == 6
    assert asyncio.run(add.invoke(add.check({"cents": 2}), ToolContext("key"))) == 7
    assert double(4) == double.invoke(double.check({"json": 2, "_schema": 2}), ToolContext("key")) == 8


def test_a_renamed_tool_still_needs_approval():
    renamed = tool(ship, name="send")
    assert (renamed.name, renamed.approval, renamed.parameters) == ("send", True, ship.parameters)


def test_a_timeout_is_kept_until_it_is_lifted():
    timed = tool(ship, timeout=2.5)
    assert (ship.timeout, tool(timed, name="send").timeout, tool(timed, timeout=None).timeout) == (
        None,
        2.5,
        None,
    )


def test_a_probe_makes_a_tool_probeable():
    paid = tool(lambda order: None, name="pay", probe=lambda order: order == "7")
    assert paid.effect_class == "probeable" and paid.invoke_probe({"order": "7"}, ToolContext("key"))


def takes_anything(*values): ...
def takes_a_thread(thread: threading.Thread): ...
def takes_nothing(): ...
def yields():
    yield


@pytest.mark.parametrize(
    ("function", "options", "problem"),
    [
        (takes_anything, {}, "by name"),
        (takes_a_thread, {}, "no JSON form"),
        (yields, {}, "not yield"),
        (lambda: None, {}, "name="),
        ("refund", {}, "a function"),
        (takes_nothing, {"aproval": True}, "aproval"),
        (takes_nothing, {"approval": "no"}, "True or False"),
        (takes_nothing, {"effect_class": "safe"}, "irreversible"),
        (takes_nothing, {"effect_class": "probeable"}, "probe="),
        (takes_nothing, {"probe": lambda order: True}, "same parameters"),
        (takes_nothing, {"reserve": {"dollars": 1}}, "tokens"),
        (takes_nothing, {"timeout": 0}, "more than 0"),
        (takes_nothing, {"timeout": "30"}, "seconds"),
        (takes_nothing, {"timeout": float("nan")}, "seconds"),
    ],
)
def test_a_bad_tool_is_refused_where_it_is_declared(function, options, problem):
    with pytest.raises(InvalidInput, match=problem):
        tool(function, **options)


def test_any_result_becomes_text():
    assert result_text({"to": Address(city="Oslo"), "n": float("nan")}) == '{"to":{"city":"Oslo"},"n":NaN}'
    assert result_text(10**5000) == "1" + "0" * 5000
    assert result_text([b"\xff", "kept"]) == r'["\\xff","kept"]'
