"""The jobs of a process that uses `Guard`."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from decimal import Decimal
from functools import cache, partial
from types import MethodType
from typing import Any, NamedTuple, cast

from pydantic import BaseModel

from onceward.guard.function import Options
from onceward.guard.guard import Guard
from onceward.kernel.authority.reports import Happened
from onceward.kernel.authority.state import EffectClass
from onceward.kernel.errors import Refused
from onceward.model.promises.ledger import SECRET
from onceward.runner.functions import ToolContext, ToolError
from onceward.tooling.simulation.inside import loops, system, work
from onceward.tooling.simulation.inside.runtime import RUNTIME
from onceward.tooling.simulation.inside.spellings import NOON, PARCELS, RESULTS, SPELLINGS, Closed, Line
from onceward.tooling.simulation.inside.system import LOCK_TIMEOUT, Program

LARGE = 5_000  # Cents above which a refund needs approval, until a deploy.
# Of each credit, and of all. A deploy raises one limit, and adds another.
RESERVES = {1: {"tokens": 100}, 2: {"tokens": 100, "commands": 1}}
LIMITS = {1: {"tokens": 250}, 2: {"tokens": 450, "commands": 2}}
TENANTS = (7, "7", 7.0, Decimal(7))  # In a key, these are one.
UNKEYED, SPELT, GIVEN, UNSTORABLE, METHOD = "wire", "tag", "give", "print", "post"
RECLASSED = "renew"  # A deploy makes it keyed.
ASYNC = ("send", "watch", "ring", "hire")
GATED = ("refund", "hire")
BUDGETED = ("credit", "debit", "lend")  # They share one budget.
CLASSES = {
    **dict.fromkeys(("charge", "ring", "debit"), "idempotent-keyed"),
    **dict.fromkeys(("book", "hire", "lend", RECLASSED), "probeable"),
    **dict.fromkeys(("look", "watch"), "pure"),
}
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


async def _awaited_probe(order: str, cents: int, note: Any, context: ToolContext) -> object:
    await asyncio.sleep(0.01)
    return _probe(order, cents, note, context)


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
        parcel: object,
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
        order: str, cents: int, note: Any, parcel: object, api_key: str, request: int, context: ToolContext
    ) -> Receipt:
        part = RUNTIME.ask("entered", [order, cents, note], "USD", context.idempotency_key)
        with work.attempting(part.number, work.ending(part)):
            context.report_usage(**part.cost)  # The world bills a call that is cut, too.
            RUNTIME.pause("calling")
            await asyncio.sleep(0.01)
            return _play(part)

    def method(
        self: Line, order: str, cents: int, note: Any, request: int, context: ToolContext, **more: Any
    ) -> Receipt:
        return plain(order, cents, note, request=request, context=context, **more)

    options = _options(name, version, spelling)
    if name == METHOD:  # What it is bound to differs from one try to the next.
        return MethodType(guard.once(method, **options), Line(sku="till", count=spelling))
    function: Callable[..., Any] = awaited if name in ASYNC else plain
    return guard.once(function, **options)


def _options(name: str, version: int, spelling: int) -> Any:
    options: Any = Options(
        name=name,
        ignore=["request"],
        approval=lambda cents: name in GATED and version == 1 and cents > LARGE and _NOT_FALSE[spelling],
        effect_class=cast(EffectClass, CLASSES.get(name, "irreversible")),
    )
    if name == RECLASSED and version > 1:
        options["effect_class"] = "idempotent-keyed"
    if name != UNKEYED:
        options["key"] = (lambda order: order) if name in ASYNC else lambda order: (TENANTS[spelling], order)
    if options["effect_class"] == "probeable":
        options["probe"] = _awaited_probe if name in ASYNC else _probe
    if name in BUDGETED:
        options |= {"limits": LIMITS[version], "reserve": RESERVES[version]}
        options |= {} if name == BUDGETED[0] else {"budget": lambda order: BUDGETED[0]}
    return options


def tag(thing: object, call: list[Any], context: ToolContext, unit: str = "each") -> Receipt:
    part = RUNTIME.ask("entered", call, "USD", context.idempotency_key)
    with work.attempting(part.number, work.ending(part)):
        return _play(part)


@cache
def _tag(guard: Guard) -> Callable[..., Receipt]:
    return guard.once(tag, ignore=["call"])


@cache
def _give(guard: Guard, row: int) -> Callable[..., Any]:
    def give(call: list[Any], context: ToolContext) -> Any:
        tag(None, call, context)
        return RESULTS[row].make()

    give.__annotations__["return"] = RESULTS[row].hint
    return guard.once(give, name=GIVEN)


def _guard() -> Guard:
    return system.kept("guard", lambda: Guard(Program.place.url, lock_timeout=LOCK_TIMEOUT))


def _spelt(name: str, version: int, arguments: list[Any], request: int) -> partial[Any]:
    """Each request spells the same call in another way."""
    if name == SPELT:
        row = SPELLINGS[arguments[1] % len(SPELLINGS)]
        unit = {"unit": "each"} if request % 2 else {}
        return partial(_tag(_guard()), row[request % len(row)], arguments, **unit)
    if name == GIVEN:
        return partial(_give(_guard(), arguments[1] % len(RESULTS)), arguments)
    named = dict(zip(("order", "cents", "note"), arguments, strict=True)) if request % 3 else {}
    others = {"parcel": PARCELS[version], "api_key": SECRET, "request": request}
    guarded = _function(_guard(), name, version, request % len(TENANTS))
    return partial(guarded, *arguments[len(named) :], **named, **others)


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
