"""What guarded functions are given, and give back."""

from collections.abc import Iterator
from dataclasses import dataclass, field, make_dataclass
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple
from uuid import UUID

import attrs
import pydantic
from pydantic import AnyUrl, BaseModel, Field, SecretStr

from onceward.model.promises.ledger import SECRET


class Line(BaseModel):
    sku: str
    count: int = 1
    card: str = Field(default="", repr=False)


@dataclass
class Opened:
    number: int


@dataclass
class Closed:
    number: int


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


class Login(BaseModel):
    code: str = Field(default="", exclude=True)


@dataclass
class Pin:
    digits: str = field(repr=False)


@pydantic.dataclasses.dataclass
class Badge:
    code: str = Field(exclude=True)


@attrs.frozen
class Stamp:
    code: str = attrs.field(repr=False)


class Account(NamedTuple):
    password: str


# By the version of the program. A deploy adds a field that has a default.
PARCELS = {
    1: make_dataclass("Parcel", [("grams", int)])(5),
    2: make_dataclass("Parcel", [("grams", int), ("is_fragile", bool, False)])(5),
}
NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
_SECRET_NAMES = """api_key access_key private_key secret_key token secret password passphrase pwd
credentials dsn auth authorization cookie"""
_EAST = timezone(timedelta(hours=2))
# Arguments. Those in one row are the same call, and no two rows are.
SPELLINGS: tuple[tuple[object, ...], ...] = (
    (1, 1.0, Decimal("1.00")),
    (True,),
    ("1",),
    (1.1, Decimal("1.10")),
    (Decimal("1.10000000000000000001"),),
    (2**53,),
    (2**53 + 1,),
    ({"a": 1, "b": [2]}, {"b": [2.0], "a": 1}),
    ({"pear", "fig", "plum", "lime"}, frozenset(("lime", "plum", "fig", "pear"))),
    ([1, 2], (1, 2)),
    ([2, 1],),
    (NOON, NOON.astimezone(_EAST)),
    (NOON.replace(tzinfo=_EAST),),
    (Line(sku="a"), Line(sku="a", count=1)),
    (Line(sku="a", count=2),),
    (Line(sku="a", card=SECRET),),
    (Line(sku="a", card=f"{SECRET}2"),),
    (Opened(7),),
    (Closed(7),),
    (SecretStr(SECRET),),
    (SecretStr(f"{SECRET}2"),),
    ({"token": SECRET},),
    ({"token": f"{SECRET}2"},),
    (f"https://ann:{SECRET}@bank/",),
    (f"https://ann:{SECRET}2@bank/",),
    (b"a", bytearray(b"a")),
    (b"b",),
    (Speed.SLOW,),
    (Speed.FAST,),
    (UUID(int=1),),
    (UUID(int=2),),
    (Login(code=SECRET),),
    (Login(code=f"{SECRET}2"),),
    ([Pin(SECRET), Badge(SECRET), Stamp(SECRET), Account(SECRET)],),
    ([AnyUrl(f"https://ann:{SECRET}@bank/")],),
    (Line(sku=f"https://ann:{SECRET}@bank/"),),
    ({"bank": [{f"our_{it}": SECRET for it in _SECRET_NAMES.split()}]},),
    ({"Authorization": [SECRET], "X-Api-Key": SECRET},),
)


class Result(NamedTuple):
    hint: Any
    value: Any
    is_stored: bool = True  # Otherwise it would not come back whole.
    is_lazy: bool = False

    def make(self) -> object:
        return (it for it in self.value) if self.is_lazy else self.value


RESULTS = (
    *(Result(Any, it) for it in (None, 0, "", "null", '{"a": 1}')),
    Result(Decimal, Decimal("1.10")),
    Result(float, float("inf")),
    Result(bytes, b"\xff"),
    Result(str | int, "7"),
    Result(dict[int, Speed], {2: Speed.SLOW, 1: Speed.FAST}),
    Result(Opened | Closed, Closed(7)),
    Result(Iterator[int], [1, 2], is_lazy=True),
    Result(list[Opened | Closed], [Closed(7)], is_stored=False),
    Result(SecretStr, SecretStr(SECRET), is_stored=False),
    Result(Login, Login(code=SECRET), is_stored=False),
    Result(Any, NotImplemented, is_stored=False),
)
