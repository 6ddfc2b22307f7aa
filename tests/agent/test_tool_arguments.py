"""What a model sends is checked at every depth, and its defaults and its meaning are pinned down."""

import dataclasses
import enum
import functools
import json
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Sequence
from datetime import UTC, date, datetime
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, NotRequired
from uuid import UUID, uuid4

import jsonschema
import pytest
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    RootModel,
    SecretStr,
    field_validator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema
from typing_extensions import TypedDict

from agent.support import call, results, scripted
from onceward import InvalidInput, ToolContext, ToolError, tool

EMPTY = object()


def taking(hint, default=EMPTY):
    def act(value):
        return value

    act.__annotations__["value"] = hint
    act.__defaults__ = None if default is EMPTY else (default,)
    return tool(act)


def given(hint, value):
    return taking(hint).check({"value": value})["value"]


class Model(BaseModel):
    cents: int
    dry_run: bool = False
    rate: float = 1.0


@dataclasses.dataclass
class Data:
    cents: int
    dry_run: bool = False
    rate: float = 1.0


class Typed(TypedDict):
    cents: int
    dry_run: NotRequired[Annotated[bool, Field(default=False)]]
    rate: NotRequired[Annotated[float, Field(default=1.0)]]


class Validated(Model):
    @model_validator(mode="before")
    @classmethod
    def unchanged(cls, data):
        return data


class Ignoring(Model):
    model_config = ConfigDict(extra="ignore")


class Other(BaseModel):
    name: str = ""


class Cat(Model):
    kind: Literal["cat"]


class Dog(Other):
    kind: Literal["dog"]


class Tree(BaseModel):
    model: Model | None = None
    children: list["Tree"] = []


class Holder(BaseModel):
    data: Data


NESTED = {
    "model": (Model, lambda it: it),
    "dataclass": (Data, lambda it: it),
    "typed dict": (Typed, lambda it: it),
    "with a validator": (Validated, lambda it: it),
    "ignoring extras": (Ignoring, lambda it: it),
    "optional": (Model | None, lambda it: it),
    "union": (Other | Model | str, lambda it: it),
    "tagged": (Annotated[Cat | Dog, Field(discriminator="kind")], lambda it: {"kind": "cat"} | it),
    "list": (list[Model], lambda it: [it]),
    "tuple": (tuple[str, Model], lambda it: ["a", it]),
    "sequence": (Sequence[Model], lambda it: [it]),
    "dict": (dict[str, Model], lambda it: {"a": it}),
    "root": (RootModel[list[Model]], lambda it: [it]),
    "recursive": (Tree, lambda it: {"model": None, "children": [{"model": it, "children": []}]}),
    "dataclass in a model": (Holder, lambda it: {"data": it}),
}
each_nesting = pytest.mark.parametrize(("hint", "nest"), NESTED.values(), ids=NESTED)
BAD = {
    "dryrun: no such argument": {"cents": 9, "dryrun": True},
    "cents: Input should be a valid integer": {"cents": True},
    "cents: Input should be a valid int": {"cents": "9"},
    "dry_run: Input should be a valid boolean": {"cents": 9, "dry_run": "no"},
    "rate: Input should be a valid number": {"cents": 9, "rate": "NaN"},
}


@each_nesting
def test_checks_hold_at_every_depth_and_the_schema_says_so(hint, nest):
    act = taking(hint)
    schema = jsonschema.Draft202012Validator(act.parameters)
    for problem, bad in BAD.items():
        with pytest.raises(ToolError, match=problem):
            act.check({"value": nest(bad)})
        assert not schema.is_valid({"value": nest(bad)})
    with pytest.raises(ToolError, match="rate: Input should be a finite number"):
        act.check({"value": nest({"cents": 9, "rate": float("nan")})})
    whole = act.check({"value": nest({"cents": 900.0})})
    assert repr(whole) == repr(act.check({"value": nest({"cents": 900})}))


@each_nesting
def test_defaults_are_filled_in_at_every_depth(hint, nest):
    act, short = taking(hint), {"value": nest({"rate": 2, "cents": 900.0})}
    full = {"value": nest({"rate": 2, "cents": 900.0, "dry_run": False})}
    assert json.dumps(act.with_defaults(short)) == json.dumps(full)
    assert (
        act.identities(short)[0]
        == act.identities(full)[0]
        == act.identities({"value": nest({"cents": 900, "rate": 2.0})})[0]
    )
    assert (
        act.identities(short)[0]
        != act.identities({"value": nest({"cents": 900, "rate": 2, "dry_run": True})})[0]
    )


def test_a_misspelt_nested_member_runs_nothing(world):
    def purge(options: Model):
        world.do(options.dry_run)

    outcome = world.agent(scripted([call("purge", options={"cents": 1, "dryrun": True})]), purge).run("go")
    assert "options.dryrun: no such argument" in results(outcome)[0][1] and world.effects == []


def test_a_type_may_allow_extras():
    class Open(Model):
        model_config = ConfigDict(extra="allow")

    assert given(Open, {"cents": 1, "note": "x"}).note == "x"
    assert taking(Open).parameters["$defs"]["Open"]["additionalProperties"] is True


class Level(enum.IntEnum):
    LOW = 1


class Point(NamedTuple):
    x: int
    y: int = 2


class Dated(Validated):
    on: date


class Strict(BaseModel, strict=True):
    cents: int = Field(alias="amount")


@pytest.mark.parametrize(
    ("hint", "value", "wanted"),
    [
        (int, 900.0, 900),
        (int, 1e22, 10**22),
        (float, 9, 9.0),
        (int | float, 2.0, 2.0),
        (bool | int, 1.0, 1),
        (int | str, "5", "5"),
        (Literal[1, 2], 2.0, 2),
        (Level, 1.0, Level.LOW),
        (set[int], [1.0], {1}),
        (tuple[int, ...], [1.0, 2.0], (1, 2)),
        (dict[int, int], {"1": 2.0}, {1: 2}),
        (Point, [1.0], Point(1)),
        (Any, 2.0, 2.0),
        (Path, "a/b", Path("a/b")),
        (Strict, {"amount": 9.0}, Strict(amount=9)),
        (Dated, {"cents": 1, "on": "2030-01-02"}, Dated(cents=1, on=date(2030, 1, 2))),
        (Annotated[date, BeforeValidator(lambda it: it)], "2030-01-02", date(2030, 1, 2)),
    ],
)
def test_what_the_schema_allows_is_accepted(hint, value, wanted):
    jsonschema.validate({"value": value}, taking(hint).parameters)
    assert repr(given(hint, value)) == repr(wanted)


@pytest.mark.parametrize(
    ("hint", "value"),
    [
        (int, 9.5),
        (int, 9007199254740993.0),
        (float, True),
        (float, 10**400),
        (Literal[1], True),
        (Literal[True], 1),
        (Level, True),
        (Any, [float("inf")]),
        (Decimal, "NaN"),
        (datetime, "2030-01-02"),
        (Point, [True]),
        (Iterable[int], [1, "2"]),
        (Annotated[int, Field(gt=0)] | bool, 0),
        (Annotated[int, BeforeValidator(lambda it: it)], True),
        (Strict, {"cents": 9}),
    ],
    ids=lambda it: str(it)[:20],
)
def test_no_value_is_quietly_converted(hint, value):
    with pytest.raises(ToolError, match="value"):
        given(hint, value)


def test_a_validator_may_take_more_than_the_schema_says():
    assert given(Annotated[list[str], BeforeValidator(lambda text: text.split(","))], "a,b") == ["a", "b"]


def test_a_union_never_falls_back_on_a_member_that_drops_a_key():
    class Picky(Model):
        @field_validator("cents")
        @classmethod
        def never(cls, cents):
            raise ValueError("too much")

    with pytest.raises(ToolError, match="cents"):
        given(Picky | Other, {"cents": 9})


def test_a_dict_keeps_its_order():
    act = taking(dict[str, int])
    for arguments in ({"value": {"b": 1, "a": 2}}, '{"value": {"b": 1, "a": 2}}'):
        assert list(act.check(arguments)["value"]) == ["b", "a"]


class LibraryError(ValueError):
    pass


@pytest.mark.parametrize(
    ("error", "shown"),
    [
        (ValueError("too much"), "too much"),
        (OSError("hunter2"), "OSError"),
        (LibraryError("hunter2"), "LibraryError"),
    ],
)
def test_a_validator_s_accident_gives_only_its_type(error, shown):
    def fail(value):
        raise error

    with pytest.raises(ToolError, match=shown) as caught:
        given(Annotated[int, AfterValidator(fail)], 1)
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("hint", "default", "stated"),
    [
        (int, 5, 5),
        (float, 5, 5),
        (str | None, None, None),
        (Decimal, Decimal("9.00"), "9.00"),
        (date, date(2030, 1, 2), "2030-01-02"),
        (Level, Level.LOW, 1),
        (Sequence[str], ("a",), ["a"]),
        (Point, Point(1), [1, 2]),
        (Model, Model(cents=1), {"cents": 1, "dry_run": False, "rate": 1.0}),
        (int, Field(5, gt=0), 5),
        (Annotated[int, Field(default=5)], EMPTY, 5),
        (list[int], Field(default_factory=lambda: [1]), [1]),
        (Annotated[int, AfterValidator(lambda it: it * 100)], Field(5, validate_default=True), 5),
    ],
)
def test_a_default_is_written_as_json(hint, default, stated):
    act = taking(hint, default)
    assert act.with_defaults({}) == {"value": stated}
    assert act.identities({})[0] == act.identities({"value": stated})[0]


def test_pinned_defaults_run_even_after_the_code_changes():
    class Changed(Model):
        dry_run: bool = True

    pinned = taking(Model).with_defaults({"value": {"cents": 1}})
    assert taking(Changed).check(pinned)["value"].dry_run is False
    assert taking(int, 6).check(taking(int, 5).with_defaults({})) == {"value": 5}


@dataclasses.dataclass
class Client:
    key: str = "hunter2"
    lock: Any = None


@pytest.mark.parametrize(
    ("hint", "default"),
    [
        (Any, object()),
        (Any, Client()),
        (Any, Client(lock=threading.Lock())),
        (Any, ("a", "b")),
        (Any, iter(["hunter2"])),
        (SecretStr, SecretStr("hunter2")),
        (int, None),
        (float, float("inf")),
        (bytes, b"\xff"),
        (Annotated[int, AfterValidator(lambda it: it * 100)], 5),
    ],
    ids=lambda it: type(it).__name__,
)
def test_a_default_that_json_cannot_state_is_left_to_the_function(hint, default):
    act = taking(hint, default)
    assert act.with_defaults({}) == {} and act.check({})["value"] is default
    assert (
        "hunter2" not in json.dumps(act.parameters, allow_nan=False)
        and act.identities({})[0] == act.identities({})[0]
    )


def test_a_field_that_the_schema_hides_is_neither_shown_nor_set():
    class Login(BaseModel):
        key: SkipJsonSchema[str] = "hunter2"

    assert taking(Login).with_defaults({"value": {}}) == {"value": {}}
    assert taking(SkipJsonSchema[str], "hunter2").with_defaults({}) == {}
    with pytest.raises(ToolError, match="key: no such argument"):
        given(Login, {"key": "mine"})


def test_a_fresh_secret_is_not_replaced_by_its_mask():
    assert taking(SecretStr, Field(default_factory=lambda: SecretStr(uuid4().hex))).with_defaults({}) == {}


def test_a_validator_is_applied_once():
    act = taking(Annotated[int, AfterValidator(lambda it: it * 100)])
    assert act.check(act.with_defaults({"value": 9})) == {"value": 900}


def test_a_default_that_a_model_works_out_is_not_overruled():
    class Price(BaseModel):
        country: str
        currency: str = "USD"
        cents: int = 1
        label: str = Field(default_factory=lambda data: f"{data['cents']} in {data['country']}")

        @model_validator(mode="before")
        @classmethod
        def local(cls, data):
            return {"currency": "NOK"} | data

    act = taking(Price)
    filled = act.with_defaults({"value": {"country": "NO"}})
    assert filled == {"value": {"country": "NO", "cents": 1, "label": "1 in NO"}}
    assert act.check(filled)["value"].currency == "NOK"


def test_a_model_still_knows_which_fields_were_stated():
    act, written = taking(list[Model]), {"value": [{"cents": 1}]}
    (patch,) = act.check(act.with_defaults(written), written)["value"]
    assert patch.model_dump(exclude_unset=True) == {"cents": 1}


class Stamped(BaseModel):
    id: UUID = Field(default_factory=uuid4)
    at: datetime = Field(default_factory=lambda: datetime.now(UTC))


def test_a_fresh_default_is_pinned_but_is_no_part_of_a_call_s_identity():
    act, written = taking(Stamped), {"value": {}}
    filled = act.with_defaults(written)
    assert act.check(filled) == act.check(filled)
    assert str(act.check(filled)["value"].id) == filled["value"]["id"]
    assert act.identities(written)[0] == act.identities(written)[0] != act.identities(filled)[0]


@pytest.mark.parametrize(
    ("hint", "one", "same", "other"),
    [
        (Decimal, "9.0", "9.00", "90"),
        (Decimal, 9, "9.00", "9.00000000000000000000000000000001"),
        (Any, {"a": 1, "b": [0.0]}, {"b": [-0.0], "a": 1.0}, {"a": True, "b": [0]}),
        (set[str], ["a", "b"], ["b", "a"], ["a"]),
        (list[int], [1, 2], [1.0, 2], [2, 1]),
        (datetime, "2030-01-02T01:00:00+01:00", "2030-01-02T00:00:00Z", "2030-01-02T00:00:00"),
        (UUID, "a" * 32, str(UUID("a" * 32)).upper(), "b" * 32),
        (SecretStr, "one", "one", "two"),
        (Annotated[str, AfterValidator(str.lower)], "Ann", "ann", "bob"),
        (int | str, 9, 9.0, "9"),
    ],
)
def test_calls_that_mean_the_same_have_one_identity(hint, one, same, other):
    first, second, third = (taking(hint).identities({"value": it})[0] for it in (one, same, other))
    assert first == second != third


def test_an_identity_is_the_same_in_another_process():
    program = """if True:
        from onceward import tool
        def act(tags: set[str], more: frozenset[str] = frozenset("abcdef"), client=object()): ...
        print(tool(act).identities({"tags": list("uvwxyz")})[0])"""
    printed = {
        subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"PYTHONHASHSEED": seed})
        for seed in "12"
    }
    assert len(printed) == 1


def test_hints_that_are_not_needed_are_not_evaluated():
    def pay(bank: "Bank", cents: "list[Model]", context: "ToolContext", log: "Log") -> "Receipt": ...  # noqa: F821

    bound = tool(functools.partial(pay, None, log=None), name="pay")
    assert list(bound.parameters["properties"]) == ["cents"]
    with pytest.raises(InvalidInput, match="hint of `bank`"):
        tool(pay)


GOOGLE = """Pay.

Args:
    value (int): In cents,
        not dollars.

Never pay twice.

Returns:
    A receipt.

Raises:
    ToolError: If closed.

Note:
    value: is final.
"""
NUMPY = """Pay.

Parameters
----------
value : int
    In cents,
    not dollars.

Returns
-------
A receipt.
"""
SPHINX = """Pay.

:param value: In cents,
    not dollars.
:type value: int
:returns: A receipt.

Never pay twice.
"""


@pytest.mark.parametrize(
    ("docstring", "rest"),
    [
        (GOOGLE, GOOGLE[GOOGLE.index("Never") :]),
        (NUMPY, NUMPY[NUMPY.index("Returns") :]),
        (SPHINX, SPHINX[SPHINX.index(":returns") :]),
    ],
    ids=["google", "numpy", "sphinx"],
)
def test_all_of_a_docstring_reaches_the_model(docstring, rest):
    def pay(value: int): ...

    pay.__doc__ = docstring
    assert tool(pay).description == f"Pay.\n\n{rest.strip()}"
    assert tool(pay).parameters["properties"]["value"]["description"] == "In cents,\nnot dollars."


def test_a_note_and_a_field_s_own_description_are_both_told():
    def pay(value: Annotated[int, Field(description="Positive.")], to: str = Field(description="An IBAN.")):
        """Args:
        value: In cents.
        to: Whom.
        """

    properties = tool(pay).parameters["properties"]
    assert [it["description"] for it in properties.values()] == ["Positive.\nIn cents.", "An IBAN.\nWhom."]


def test_a_callable_object_is_described_by_its_class_and_its_call():
    class Payer:
        """The bank."""

        def __call__(self, value: "Model"):
            """Pay.

            Args:
                value: How much.
            """

    pay = tool(Payer(), name="pay")
    assert pay.description == "The bank.\n\nPay."
    assert pay.parameters["properties"]["value"]["description"] == "How much."
