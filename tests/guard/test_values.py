"""Which calls are the same, and what comes back from the store."""

import collections
import dataclasses
import enum
import io
import uuid
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from pathlib import Path
from typing import Any

import attrs
import pydantic
import pytest
from pydantic import BaseModel, Field, SecretStr, create_model

from onceward import InDoubt, InvalidInput, Refused
from stores.legible import legible

NOON = datetime(2027, 1, 4, 12, tzinfo=UTC)


class Color(enum.Enum):
    RED = "red"


class Receipt(BaseModel):
    order: str = Field(alias="orderId")
    amount: Decimal
    at: datetime = NOON


class LongReceipt(Receipt):
    note: str = "more"


class Login(BaseModel):
    word: SecretStr


@dataclasses.dataclass
class Opened:
    ticket: int


@dataclasses.dataclass
class Closed:
    ticket: int


class Priced(BaseModel):
    order: str
    cents: int = Field(0, exclude=True)


class Renamed(BaseModel):
    n: int = Field(validation_alias="in", serialization_alias="out")


class Response:
    """As an HTTP client has it."""

    def __iter__(self):
        return iter([b"body"])


RECEIPT = Receipt(orderId="7", amount=Decimal("9.10"))


def counting(guard, paid, **options):
    @guard.once(**options)
    def handle(value, *more, currency="usd", **named) -> int:
        paid.append(value)
        return len(paid)

    return handle


def returning(guard, paid, declared, value):
    def make():
        paid.append(1)
        return value

    make.__annotations__ = {} if declared is Any else {"return": declared}
    return guard.once(make)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (900, 900.0),
        (Decimal("9.50"), 9.5),
        ({"a": 1, "b": [2]}, {"b": (2,), "a": 1}),
        ({"x", "y", 3}, frozenset([3, "y", "x"])),
        (NOON, NOON.astimezone(timezone(timedelta(hours=2)))),
        (uuid.UUID(int=7), str(uuid.UUID(int=7))),
        (Color.RED, "red"),
        (RECEIPT, RECEIPT.model_copy()),
        (float("nan"), float("nan")),
        (Path("a"), Path("a")),
    ],
)
def test_these_are_one_call(guard, paid, one, other):
    handle = counting(guard, paid)
    assert handle(one) == handle(other) == handle(value=other, currency="usd") == 1


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (1, True),
        (0.1, Decimal("0.10000000000000000001")),
        (2**80, 2**80 + 1),
        ("x" * 5000 + "a", "x" * 5000 + "b"),
        (b"\xfe", b"\xff"),
        ([1, 2], [2, 1]),
        (Opened(7), Closed(7)),
        (Priced(order="7", cents=5), Priced(order="7", cents=50_000)),
        ("db://ann:a@host", "db://ann:b@host"),
        (SecretStr("a"), SecretStr("b")),
        ({"token": "a"}, {"token": "b"}),
    ],
    ids=lambda it: repr(it)[:20],
)
def test_these_are_two_calls(guard, paid, one, other):
    assert [counting(guard, paid)(it) for it in (one, other, one)] == [1, 2, 1]
    keyed = counting(guard, paid, name="keyed", key=lambda: "key")
    keyed(one)
    with pytest.raises(Refused, match="key-reused"):
        keyed(other)


def test_further_arguments_count(guard, paid):
    handle = counting(guard, paid)
    assert [handle(1), handle(1, 2), handle(1, note=2), handle(1, currency="eur"), handle(1, 2)] == [
        1,
        2,
        3,
        4,
        2,
    ]


def test_a_deploy_may_add_a_parameter(guard, paid):
    guard.once(name="refund")(lambda order: paid.append(order))("7")
    guard.once(name="refund")(lambda order, reason="none": paid.append(order))("7")
    assert paid == ["7"]


def test_a_deploy_may_add_a_field(guard, paid):
    handle = counting(guard, paid)
    for more in ({}, {"note": (str, "")}):
        assert handle(create_model("Order", id=int, **more)(id=7)) == 1


@pytest.mark.parametrize("key", [lambda value: value, lambda value: ("shop", value)])
def test_an_id_is_one_key_as_a_number_and_as_text(guard, paid, key):
    handle = counting(guard, paid, key=key)
    handle(7)
    with pytest.raises(Refused, match="key-reused"):
        handle("7")


@pytest.mark.parametrize("missing", [None, ""])
def test_a_missing_key_is_refused(guard, paid, missing):
    with pytest.raises(InvalidInput, match="the key of handle"):
        counting(guard, paid, key=lambda value: value)(missing)


def test_an_object_is_no_key_and_is_not_used_up(guard, paid):
    with pytest.raises(InvalidInput, match=r"list_iterator.*ignore="):
        counting(guard, paid)(rows := iter([1]))
    assert counting(guard, paid, key=lambda: "key")(rows) == 1 and list(rows) == [1]
    ignoring = counting(guard, paid, name="ignoring", ignore=["value"])
    assert ignoring(object()) == ignoring(object()) == 2


def test_no_secret_is_stored(guard, paid):
    handle = counting(guard, paid, approval=True)
    secrets = {"api_key": "hunter2", "auth": ("ann", "hunter2"), "url": "db://ann:hunter2@host"}
    secrets["headers"] = {"X-Api-Key": "hunter2", "Authorization": "Bearer hunter2"}
    with pytest.raises(Refused) as asked:
        handle(Login(word="hunter2"), **secrets)
    guard.approve(asked.value.id)
    handle(Login(word="hunter2"), **secrets)
    guard.close()
    stored = legible(Path("onceward.db").read_bytes())
    assert b"hunter2" not in stored and b"[secret]" in stored


@pytest.mark.parametrize(
    "card",
    [
        create_model("Card", word=(str, Field(repr=False))),
        create_model("Card", word=(str, Field(exclude=True))),
        dataclasses.make_dataclass("Card", [("word", str, dataclasses.field(repr=False))]),
        attrs.make_class("Card", {"word": attrs.field(repr=False)}),
        *(
            pydantic.dataclasses.dataclass(type("Card", (), {"__annotations__": {"word": str}, "word": it}))
            for it in (Field(repr=False), Field(exclude=True), dataclasses.field(repr=False))
        ),
    ],
)
def test_a_field_that_its_class_hides_is_compared_and_not_stored(guard, paid, card):
    handle = counting(guard, paid)
    assert [handle(card(word=it)) for it in ("hunter2", "hunter2", "hunter22")] == [1, 1, 2]
    guard.close()
    assert b"hunter2" not in legible(Path("onceward.db").read_bytes())


def test_a_secret_member_of_a_named_tuple_is_compared_and_not_stored(guard, paid):
    handle, login = counting(guard, paid), collections.namedtuple("Login", "user password")
    assert [handle(login("ann", it)) for it in ("hunter2", "hunter2", "hunter22")] == [1, 1, 2]
    guard.close()
    assert b"hunter2" not in legible(Path("onceward.db").read_bytes())


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        (Receipt, RECEIPT),
        ("Receipt | None", RECEIPT),
        (list[Opened], [Opened(1)]),
        (Decimal, Decimal("0.10")),
        (Opened | Closed, Closed(1)),
        (Opened | Closed, Opened(1)),
        (str | Decimal, Decimal("0.10")),
        (Decimal | str, "0.10"),
        (Renamed, Renamed(**{"in": 1})),
        (Iterable[int], [1, 2]),
        (datetime, NOON),
        (tuple[int, Color], (1, Color.RED)),
        (dict[int, set[uuid.UUID]], {1: {uuid.UUID(int=7)}}),
        (bytes, b"\xff\x00"),
        (float, float("inf")),
        (str, '{"looks": "like JSON"}'),
        (str, None),
        (Any, {"z": 1, "a": [None, 2**70]}),
    ],
    ids=lambda it: repr(it)[:20],
)
def test_a_result_comes_back_as_its_declared_type(guard, paid, declared, value):
    make = returning(guard, paid, declared, value)
    assert make() is value
    assert (repr(make()).replace("TzInfo(0)", repr(UTC)), paid) == (repr(value), [1])


def test_a_local_class_can_be_named_in_a_hint(guard):
    class Local(BaseModel):
        n: int

    @guard.once
    def make() -> "Local":
        return Local(n=1)

    assert make() == make() == Local(n=1)


def test_a_hint_that_cannot_be_read_runs_nothing(guard, paid):
    with pytest.raises(InvalidInput, match="Missing"):
        returning(guard, paid, "Missing", 1)()
    assert paid == []


def test_with_no_declared_type_it_comes_back_as_json(guard, paid):
    make = returning(guard, paid, Any, (Decimal("0.10"), Opened(1)))
    assert make() != make() == ["0.10", {"ticket": 1}]


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        (Response, Response()),
        (Any, {"response": Response()}),
        (Login, Login(word="hunter2")),
        (Any, Login(word="hunter2")),
        (Receipt, LongReceipt(orderId="7", amount=1)),
        (int, "many"),
        (list[Opened | Closed], [Closed(1)]),
        (Priced, Priced(order="7", cents=5)),
        (io.BytesIO, io.BytesIO(b"%PDF\nx")),
        (Any, b"\xff"),
    ],
    ids=lambda it: type(it).__name__,
)
def test_what_would_not_come_back_whole_reaches_its_first_caller_alone(guard, paid, declared, value):
    make = returning(guard, paid, declared, value)
    assert make() is value
    with pytest.raises(Refused, match="result-not-stored") as raised:
        make()
    assert not isinstance(value, io.BytesIO) or value.read() == b"%PDF\nx"
    assert paid == [1] and "hunter2" not in str(raised.value)


def test_a_generator_is_run_before_the_call_counts_as_done(guard, paid):
    make = returning(guard, paid, Any, {"rows": (paid.append(2) or 2 for _ in range(1))})
    assert (make(), make(), paid) == ({"rows": [2]}, {"rows": [2]}, [1, 2])


def test_a_ruling_gives_a_result_of_the_declared_type(guard, onceward):
    @guard.once
    def refund(order: str) -> Receipt:
        raise TimeoutError

    ids = []
    for order in "7896":
        for error in (TimeoutError, InDoubt):
            with pytest.raises(error) as raised:
                refund(order)
        ids.append(raised.value.id)
    with pytest.raises(InvalidInput, match="declared type"):
        guard.resolve(ids[0], happened=True, result="Refunded.")
    guard.resolve(ids[0], happened=True, result=RECEIPT)
    guard.resolve(ids[3], happened=True, result={"orderId": "7", "amount": "9.10"})
    onceward("resolve", ids[1], "--happened", "--result", '{"orderId": "7", "amount": "9.10"}')
    onceward("resolve", ids[2], "--happened", "--result", "Refunded.")
    assert refund("7") == refund("8") == refund("6") == RECEIPT
    with pytest.raises(Refused, match="result-mismatch"):
        refund("9")
    with pytest.raises(Refused, match="not-correctable"):
        guard.correct(ids[0], result=RECEIPT)
    guard.correct(ids[2], result=RECEIPT, by="maria")
    assert refund("9") == RECEIPT and "by maria" in onceward("log", ids[2])
