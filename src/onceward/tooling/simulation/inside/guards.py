"""The jobs of a process that uses `Guard`."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import cache, partial
from typing import Any, NamedTuple

from pydantic import BaseModel

from onceward.guard.function import Options
from onceward.guard.guard import Guard
from onceward.kernel.authority.reports import Happened
from onceward.kernel.errors import Refused
from onceward.model.promises.ledger import SECRET
from onceward.runner.functions import ToolContext, ToolError
from onceward.tooling.simulation.inside import loops, system, work
from onceward.tooling.simulation.inside.runtime import RUNTIME
from onceward.tooling.simulation.inside.spellings import NOON, SPELLINGS, Closed, Line
from onceward.tooling.simulation.inside.system import LOCK_TIMEOUT, Program

LARGE = 5_000  # Cents above which a refund needs approval, until a deploy.
# Of each credit, and of all. A deploy raises one limit, and adds another.
RESERVES = {1: {"tokens": 100}, 2: {"tokens": 100, "commands": 1}}
LIMITS = {1: {"tokens": 250}, 2: {"tokens": 450, "commands": 2}}
TENANTS = (7, "7", 7.0, Decimal(7))  # In a key, these are one.
ASYNC = ("send", "watch")
UNKEYED, SPELT, UNSTORABLE = "wire", "tag", "print"
CLASSES = {"charge": "idempotent-keyed", "look": "pure", "watch": "pure", "book": "probeable"}
_NOT_FALSE = (True, None, 0, "")  # From a predicate, each makes a call wait.
_EXPECTED = (Refused, ToolError, OSError, SystemExit)


class Receipt(BaseModel):
    value: Any
    fee: Decimal
    event: Line | Closed
    at: tuple[datetime, frozenset[int]]


def receipt(value: object, kind: type[Receipt] = Receipt) -> Receipt:
    return kind(value=value, fee=Decimal("0.10"), event=Closed(7), at=(NOON, frozenset((1, 2))))


class _Printed(Receipt):
    """It would not come back whole."""

    copies: int = 2


class Told(NamedTuple):
    """What a call came to: "value", a refusal's code, "refused" for a `ToolError`, or "raised"."""

    kind: str
    detail: Any = None  # The value, or the id for a person's answer.


def _play(part: work.Part) -> Receipt:
    work.act(part)
    if part.conduct == "refuse":
        raise ToolError("It is declined.")
    return receipt(part.result)


def _probe(order: str, cents: int, note: Any, context: ToolContext) -> object:
    found = work.probe(RUNTIME.ask("probed", [order, cents, note], context.idempotency_key))
    return Happened(receipt(found.value)) if isinstance(found, Happened) else found


@cache
def _function(guard: Guard, name: str, version: int, spelling: int) -> Callable[..., Any]:
    """Version 2 changes a default and the limits, and drops the approval."""
    usual = "EUR" if version > 1 else "USD"

    def plain(
        order: str,
        cents: int,
        note: Any,
        api_key: str,
        request: int,
        context: ToolContext,
        currency: str = usual,
    ) -> Receipt:
        part = RUNTIME.ask("entered", [order, cents, note], currency, context.idempotency_key)
        with work.attempting(part.number, work.ending(part)):
            context.report_usage(**part.cost)
            return receipt(_play(part).value, _Printed if name == UNSTORABLE else Receipt)

    async def awaited(
        order: str, cents: int, note: Any, api_key: str, request: int, context: ToolContext
    ) -> Receipt:
        part = RUNTIME.ask("entered", [order, cents, note], "USD", context.idempotency_key)
        with work.attempting(part.number, work.ending(part)):
            context.report_usage(**part.cost)  # The world bills a call that is cut, too.
            RUNTIME.pause("calling")
            await asyncio.sleep(0.01)
            return _play(part)

    options: Any = Options(
        name=name,
        ignore=["request"],
        approval=lambda cents: name == "refund" and version == 1 and cents > LARGE and _NOT_FALSE[spelling],
    )
    if name != UNKEYED:
        options["key"] = (lambda order: order) if name in ASYNC else lambda order: (TENANTS[spelling], order)
    options |= {"probe": _probe} if name == "book" else {"effect_class": CLASSES.get(name, "irreversible")}
    options |= {"limits": LIMITS[version], "reserve": RESERVES[version]} if name == "credit" else {}
    function: Callable[..., Any] = awaited if name in ASYNC else plain
    return guard.once(function, **options)


def tag(thing: object, call: list[Any], context: ToolContext, unit: str = "each") -> Receipt:
    part = RUNTIME.ask("entered", call, "USD", context.idempotency_key)
    with work.attempting(part.number, work.ending(part)):
        return _play(part)


@cache
def _tag(guard: Guard) -> Callable[..., Receipt]:
    return guard.once(tag, ignore=["call"])


def _guard() -> Guard:
    return system.kept("guard", lambda: Guard(Program.place.url, lock_timeout=LOCK_TIMEOUT))


def _spelt(name: str, version: int, arguments: list[Any], request: int) -> partial[Any]:
    """Each request spells the same call in another way."""
    if name == SPELT:
        row = SPELLINGS[arguments[1] % len(SPELLINGS)]
        unit = {"unit": "each"} if request % 2 else {}
        return partial(_tag(_guard()), row[request % len(row)], arguments, **unit)
    named = dict(zip(("order", "cents", "note"), arguments, strict=True)) if request % 3 else {}
    guarded = _function(_guard(), name, version, request % len(TENANTS))
    return partial(guarded, *arguments[len(named) :], **named, api_key=SECRET, request=request)


def call(name: str, version: int, arguments: list[Any], request: int) -> Told | None:
    """None if its client went away."""
    function = _spelt(name, version, arguments, request)

    async def awaited() -> Told:
        try:
            return _told(await function())
        except _EXPECTED as error:
            return _told(error)

    try:
        return loops.serve(awaited()) if name in ASYNC else _told(function())
    except _EXPECTED as error:
        return _told(error)


def _told(it: object) -> Told:
    if isinstance(it, Refused):
        return Told(it.code, getattr(it, "id", None))
    if isinstance(it, BaseException):
        if not isinstance(it, ToolError) and SECRET not in str(it):  # Then it is not the function's own.
            raise it
        return Told("refused" if isinstance(it, ToolError) else "raised")
    is_whole = isinstance(it, Receipt) and it in (receipt(it.value), receipt(it.value, _Printed))
    return Told("value", it.value if isinstance(it, Receipt) and is_whole else repr(it))


def correct(name: str, arguments: list[Any], value: object) -> None:
    call = _spelt(name, 1, arguments, 0)
    _guard().correct(_guard().id_of(call.func, *call.args, **call.keywords), result=receipt(value))


def operate(method: str, name: str, options: dict[str, Any]) -> object:
    return getattr(_guard(), method)(name, **options)


def listed() -> object:
    return _guard().calls()
