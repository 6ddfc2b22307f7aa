"""One call under way: how its handler reaches a user's function, and waits for what that returns."""

from collections.abc import Awaitable, Callable
from inspect import isawaitable
from typing import Any

from onceward.agent.waiting import Waiter
from onceward.kernel.authority.dimensions import Amount
from onceward.runner import lazy


class Calling:
    """A `Wait`. `may_cut` says that the call can be made again."""

    def __init__(self, waiter: Waiter, *, may_cut: bool):
        self.usage: dict[str, Amount] = {}
        self.is_overdue = False
        self._waiter, self._may_cut = waiter, may_cut
        self._say = [None]  # Whoever takes this speaks for the call. A lock could be lost to Ctrl-C.
        self._is_dropped = False

    @property
    def is_cut(self) -> bool:
        return self._is_dropped or (self._may_cut and self._waiter.is_cutting)

    def end(self) -> bool:
        """False if it has been dropped, and then nobody wants to hear how it ended."""
        try:
            self._say.pop()
        except IndexError:
            return False
        return True

    def drop(self) -> bool:
        """False if it has ended already. A coroutine is cancelled, and a plain function left to itself."""
        self._is_dropped = self.end()
        self._waiter.tasks.cancel()
        return self._is_dropped

    async def before(self, function: object) -> None:
        await self._waiter.before(function)

    async def call(self, function: Callable[..., Any], *arguments: object) -> Any:
        await self.before(function)
        return await self.awaited(function(*arguments))

    async def awaited(self, returned: object) -> Any:
        return await self._waiter.awaited(returned, self) if isawaitable(returned) else returned

    async def finish(self, returned: object) -> object:
        value = await self.awaited(returned)
        if not lazy.holds_lazy(value):
            return value
        if value is not returned:  # Otherwise it stays in the function's thread, as a cursor must.
            await self.before(lazy.finish)
        return lazy.finish(value, self.block_on)

    async def sleep(self, seconds: float) -> None:
        await self._waiter.sleep(seconds)

    def block_on(self, awaitable: Awaitable[Any]) -> Any:
        return self._waiter.block_on(awaitable, self)
