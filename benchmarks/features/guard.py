from contextlib import suppress

from pydantic import BaseModel

from features.timing import by
from onceward import Guard, InDoubt, NeedsApproval, ToolError


class Line(BaseModel):
    item: str
    cents: int


@by("bytes", 10_000_000)
def long_texts(clock, size):
    with Guard() as guard:

        @guard.once
        def echo(text: str) -> str:
            return text

        text = "word " * (size // 5)
        for job in ("a call with a text as argument and result", "its repeat"):
            with clock(job):
                assert echo(text) == text


@by("models", 40_000)
def many_models(clock, size):
    with Guard() as guard:

        @guard.once
        def echo(lines: list[Line]) -> list[Line]:
            return lines

        lines = [Line(item=f"item {it}", cents=it) for it in range(size)]
        for job in ("a call with a list as argument and result", "its repeat"):
            with clock(job):
                assert echo(lines) == lines
        clock.command("`onceward status` of it", "status", guard.id_of(echo, lines))


@by("calls", 1_200)
def many_calls(clock, size):
    with Guard() as guard:

        @guard.once(limits={"usd": size}, reserve=lambda: {"usd": 1})
        def credit(order: int) -> None: ...

        with clock("calls under one budget"):
            for order in range(size):
                credit(order)
        with clock("`calls`"):
            assert len(guard.calls()) == size
        clock.command("`onceward status --all`", "status", "--all")
        with clock("`prune`"):
            assert len(guard.prune(0, dry_run=False).ids) == size


@by("calls", 600)
def many_questions(clock, size):
    with Guard() as guard:

        @guard.once(approval=True, limits={"usd": size}, reserve=lambda: {"usd": 1})
        def ship(order: int) -> None:
            raise TimeoutError

        def ship_all(expected):
            for order in range(size):
                with suppress(expected):
                    ship(order)

        with clock("asking, and `approve`"):
            ship_all(NeedsApproval)
            for call in guard.calls("waiting"):
                guard.approve(call.id)
        with clock("calls that end in doubt, holding a budget"):
            ship_all(TimeoutError)
        with clock("`resolve`"):
            for call in guard.calls("unknown"):
                guard.resolve(call.id, happened=True)


@by("tries", 300)
def one_key(clock, size):
    with Guard() as guard:

        @guard.once(key=lambda order: order)
        def charge(order: int, card: int) -> None:
            raise TimeoutError if card % 2 else ToolError("Declined.")

        with clock("one key that fails, or is ruled not to have happened"):
            for card in range(size):
                try:
                    with suppress(ToolError, TimeoutError):
                        charge(7, card)
                    with suppress(ToolError):
                        charge(7, card)
                except InDoubt as doubt:
                    guard.resolve(doubt.id, happened=False)
        clock.command("`onceward log` of it", "log", guard.id_of(charge, 7, 0))
