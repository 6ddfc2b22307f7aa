"""The agents' tools: one of each class, and one in each form that users give them."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from functools import cache, partial, wraps
from typing import Any, Literal

from pydantic import BaseModel

from onceward.agent.tools.tool import Tool, tool
from onceward.model.promises.ledger import SECRET
from onceward.runner.functions import ToolContext, ToolError
from onceward.tooling.simulation.inside import work
from onceward.tooling.simulation.inside.runtime import RUNTIME

ACCOUNT, OTHER_ACCOUNT = "ours", "theirs"
LAZY = ("ship", "pack", "queue")
RESERVE = 400  # Tokens.


class Card(BaseModel):
    card: int


class Account(BaseModel):
    iban: str


class Options(BaseModel):
    dry_run: bool = False
    tags: dict[str, int] = {}
    lines: list[int] = []
    payee: Card | Account | Literal["anyone"] = "anyone"
    labels: set[str] = set()
    due: datetime | None = None
    fee: Decimal = Decimal(0)


USUAL_OPTIONS = Options().model_dump(mode="json")


def meaning(options: Options | dict[str, Any]) -> tuple[object, ...]:
    """The same, however a set, a time or an amount is written."""
    it = options if isinstance(options, Options) else Options(**options)
    plain = {
        "labels": sorted(it.labels),
        "due": it.due and it.due.timestamp(),
        "fee": it.fee.as_integer_ratio(),
    }
    return (*(it.model_dump() | plain).values(),)


class _Order(BaseModel):
    order: str
    cents: int
    options: Options = Options()
    currency: str = "USD"


def as_given(arguments: dict[str, Any]) -> tuple[object, str]:
    """What was asked for, and the default that a deploy may change."""
    stated = *meaning(arguments["options"]), arguments.get("account", ACCOUNT)
    return (arguments["order"], arguments["cents"], *stated), arguments["currency"]


def _enter(verb: str, name: str, arguments: dict[str, Any]) -> Any:
    context = arguments["context"]
    return RUNTIME.ask(verb, name, as_given(arguments), context.idempotency_key, context.call_id)


@tool
def _step(fails: bool) -> None:
    if fails:
        raise ToolError("The second step is refused.")


def _play(part: work.Part, context: ToolContext) -> Any:
    context.report_usage(**{name: it for name, it in part.cost.items() if name != "wall_time_minutes"})
    if part.conduct == "trespass":
        for it in _NOT_OFFERED[1:]:
            with suppress(Exception):
                it("unasked", 1, context)
        _NOT_OFFERED[0]("unasked", 1, context)
    work.act(part)
    if part.conduct == "fail-halfway":
        _step(fails=False)
        _step(fails=True)
    if part.conduct == "refuse":
        raise ToolError(part.result)
    return NotImplemented if part.conduct == "report-nothing" else part.result


def _call(name: str, arguments: dict[str, Any]) -> Any:
    part = _enter("entered", name, arguments)
    with work.attempting(part.number, work.ending(part)):
        return _play(part, arguments["context"])


def _plain(name: str, usual_currency: str = "USD") -> Callable[..., Any]:
    def function(
        order: str,
        cents: int,
        context: ToolContext,
        options: Options = Options(),  # noqa: B008
        currency: str = usual_currency,
        api_key: str = SECRET,
    ) -> Any:
        return _call(name, locals())

    function.__name__ = name
    return function


_GATES: tuple[dict[str, Any], ...] = ({"approval": True}, {"approval": lambda: True}, {"key": lambda: 7})
_NOT_OFFERED = [tool(_plain("not_offered"), **it) for it in _GATES]


def _async(name: str) -> Callable[..., Any]:
    async def function(
        order: str,
        cents: int,
        context: ToolContext,
        options: Options = Options(),  # noqa: B008
        currency: str = "USD",
    ) -> Any:
        part = _enter("entered", name, locals())
        with work.attempting(part.number, work.ending(part)):
            RUNTIME.pause("calling")
            await asyncio.sleep(0.01)
            return _play(part, context)

    function.__name__ = name
    return function


def _with_an_account(
    order: str,
    cents: int,
    name: str,
    account: str,
    context: ToolContext,
    options: Options = Options(),  # noqa: B008
    currency: str = "USD",
) -> Any:
    return _call(name, locals())


def _closed_over(account: str) -> Callable[..., Any]:
    def remit(
        order: str,
        cents: int,
        context: ToolContext,
        options: Options = Options(),  # noqa: B008
        currency: str = "USD",
    ) -> Any:
        return _with_an_account(order, cents, "remit", account, context, options, currency)

    return remit


def _lazily(function: Callable[..., Any]) -> Callable[..., Any]:
    """Nothing happens until what it returns is consumed."""

    def ship(arguments: dict[str, Any]) -> Iterator[Any]:
        yield function(**arguments)

    async def pack(arguments: dict[str, Any]) -> AsyncIterator[Any]:
        yield await function(**arguments)

    forms: dict[str, Any] = {"ship": ship, "pack": pack, "queue": lambda it: (function(**it) for _ in "x")}
    return wraps(function)(lambda **arguments: {"z": forms[function.__name__](arguments), "a": b"\xff"})


def _logged(function: Callable[..., Any]) -> Callable[..., Any]:
    return wraps(function)(lambda *arguments, **named: function(*arguments, **named))


def _retried(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def twice(*arguments: Any, **named: Any) -> Any:
        try:
            return function(*arguments, **named)
        except Exception:
            return function(*arguments, **named)

    return twice


def _resent(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    async def twice(*arguments: Any, **named: Any) -> Any:
        try:
            return await function(*arguments, **named)
        except Exception:
            return await function(*arguments, **named)

    return twice


def _softened(function: Callable[..., Any]) -> Callable[..., Any]:
    """It takes a time-out, or a lost connection, for a failure."""

    @wraps(function)
    def softly(*arguments: Any, **named: Any) -> Any:
        try:
            return function(*arguments, **named)
        except OSError:
            raise ToolError("It timed out.") from None

    return softly


def _audited(function: Callable[..., Any]) -> Callable[..., Any]:
    """It may object to a result, when the work is done."""

    @wraps(function)
    def checked(*arguments: Any, **named: Any) -> Any:
        if (result := function(*arguments, **named)) is NotImplemented:
            raise ToolError("The audit failed. Try again.")
        return result

    return checked


class _Shop:
    @tool(approval=True)
    def restock(
        self,
        order: str,
        cents: int,
        context: ToolContext,
        options: Options = Options(),  # noqa: B008
        currency: str = "USD",
    ) -> Any:
        return _call("restock", locals())


def _probe(
    order: str, cents: int, context: ToolContext, options: Options, currency: str, api_key: str
) -> Any:
    return work.probe(_enter("probed", "book", locals()))


@cache
def tools(version: int, is_the_roots: bool) -> dict[str, Tool[..., Any]]:
    """Version 2 adds a tool and an approval, drops another, and changes defaults.

    Sub-agents have the same `pay` under a wrapper, and a `post` and a `remit` of another account.
    """
    is_new = version > 1
    currency, account = "EUR" if is_new else "USD", ACCOUNT if is_the_roots else OTHER_ACCOUNT
    found = [
        tool((lambda it: it if is_the_roots else _logged(it))(_plain("pay", currency)), approval=is_new),
        tool(partial(_with_an_account, name="post", account=account), name="post"),
        tool(_closed_over(account)),
        tool(_plain("refund", currency), approval=True),
        Tool(_logged(tool(_plain("wire"), approval=not is_new))),
        Tool(
            partial(tool(_with_an_account, name="transfer", approval=True), name="transfer", account=ACCOUNT)
        ),
        _Shop().restock,
        tool(_async("send_message")),
        tool(_lazily(_plain("ship"))),
        tool(_lazily(_async("pack"))),
        tool(_lazily(_async("queue"))),
        tool(_logged(_async("deliver"))),
        Tool(_retried(tool(_plain("retry")))),
        Tool(_softened(tool(_plain("soft")))),
        Tool(_softened(_retried(tool(_plain("stubborn"))))),
        Tool(_audited(tool(_plain("audited")))),
        Tool(_resent(tool(_async("resend")))),
        Tool.from_schema(
            _plain("enter"), name="enter", description="", parameters=_Order.model_json_schema()
        ),
        tool(_plain("take"), repeatable=True),
        tool(_plain("hold"), effect_class="compensatable", reserve={"tokens": RESERVE}),
        tool(_plain("book"), probe=_probe),
        tool(_plain("charge", currency), effect_class="idempotent-keyed"),
        tool(_plain("look"), effect_class="pure"),
        tool(_async("watch"), effect_class="pure"),
        *([tool(_plain("added"), approval=True)] if is_new else []),
    ]
    for it in found:
        it.with_defaults({"order": "", "cents": 0})  # Its checks are built once, and not in each process.
    return {it.name: it for it in found}
