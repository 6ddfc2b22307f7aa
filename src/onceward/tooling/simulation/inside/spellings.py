"""Arguments of a guarded function. Those in one row are the same call, and no two rows are."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta, timezone
from decimal import Decimal

from pydantic import BaseModel, Field, SecretStr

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


NOON = datetime(2030, 1, 1, 12, tzinfo=UTC)
_EAST = timezone(timedelta(hours=2))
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
)
