"""A connection to an MCP server. It has a loop of its own, since a client is bound to where it is opened."""

import asyncio
import dataclasses
import inspect
import os
import threading
from collections.abc import Awaitable, Callable
from concurrent.futures import Future
from functools import partial
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar

from mcp import Client, StdioServerParameters, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from onceward.agent.spans import logger
from onceward.runner.functions import ToolError

Value = TypeVar("Value")


class _Link(NamedTuple):
    client: Client
    holder: asyncio.Task[None]


class Connection:
    def __init__(self, server: Any, timeout: float):
        self._server, self._timeout = server, timeout
        self.address = _address(server)
        self._starting = threading.Lock()
        self._loop: asyncio.AbstractEventLoop | None = None
        self._process = 0

    def list_tools(self) -> list[types.Tool]:
        async def listing(client: Client) -> list[types.Tool]:
            async with asyncio.timeout(self._timeout):
                found = list((page := await client.list_tools(cache_mode="refresh")).tools)
                while page.next_cursor:
                    found += (page := await client.list_tools(cursor=page.next_cursor)).tools
            return found

        return self._submit(listing, ConnectionError).result()

    def call(self, name: str, arguments: dict[str, Any], meta: Any) -> Future[types.CallToolResult]:
        return self._submit(lambda client: client.call_tool(name, arguments, meta=meta), ToolError)

    def close(self) -> None:
        with self._starting:
            loop, self._loop = self._loop, None
            if loop and self._process == os.getpid():
                loop.call_soon_threadsafe(self._closed.set)
                self._thread.join()

    def _submit(
        self, use: Callable[[Client], Awaitable[Value]], unreachable: type[Exception]
    ) -> Future[Value]:
        with self._starting:
            if self._loop is None or self._process != os.getpid():  # A forked child has no such thread.
                self._loop, self._process = asyncio.new_event_loop(), os.getpid()
                self._closed, self._linking = asyncio.Event(), asyncio.Lock()
                self._link: _Link | None = None
                self._thread = threading.Thread(
                    target=self._serve, args=(self._loop,), name="onceward-mcp", daemon=True
                )
                self._thread.start()
            return asyncio.run_coroutine_threadsafe(self._using(use, unreachable), self._loop)

    def _serve(self, loop: asyncio.AbstractEventLoop) -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(self._closed.wait())
            if self._link:
                runner.run(asyncio.wait([self._link.holder]))

    async def _using(self, use: Callable[[Client], Awaitable[Value]], unreachable: type[Exception]) -> Value:
        try:
            async with asyncio.timeout(self._timeout):
                client = await self._live_client()
        except Exception as error:
            logger.warning("the MCP server %s cannot be reached", self.address, exc_info=error)
            raise unreachable(f"The MCP server cannot be reached ({_cause(error)}).") from error
        return await use(client)

    async def _live_client(self) -> Client:
        """A call that is sent to a server that has gone would be unknown, though it certainly did nothing."""
        if (link := self._link) and await _answers(link):
            return link.client
        async with self._linking:
            if self._link is link or self._link is None:
                self._link = None
                if link:
                    link.holder.cancel()
                self._link = await self._connect()
            return self._link.client

    async def _connect(self) -> _Link:
        client, opened = _new_client(self._server), asyncio.get_running_loop().create_future()

        async def hold() -> None:
            try:
                async with client:
                    opened.set_result(None)
                    await self._closed.wait()
            except Exception as error:
                if not opened.done():
                    opened.set_exception(error)

        holder = asyncio.create_task(hold())
        try:
            await opened
        except BaseException:
            holder.cancel()
            raise
        return _Link(client, holder)


async def _answers(link: _Link) -> bool:
    if link.holder.done():
        return False
    try:
        await link.client.session.send_ping()
    except RequestTimeoutError:  # It may only be busy. To connect again would cut the calls that it has.
        raise
    except MCPError as error:  # A server that knows no ping says so, which is an answer too.
        return not isinstance(error, ConnectionClosedError | SessionNotFoundError)
    return True


def _new_client(server: Any) -> Client:
    """A client opens only once. No result is refused for its form, since by then the tool has run."""
    if inspect.isroutine(server) or isinstance(server, partial):
        server = server()
    client = server if isinstance(server, Client) else Client(server)
    stays_open = client.keep_open_on_network_error or isinstance(client.server, str)
    return dataclasses.replace(client, validate_tool_results=False, keep_open_on_network_error=stays_open)


def _address(server: object) -> str:
    """Tells one server from another. A URL or a command may hold a secret, so this is a digest."""
    if isinstance(server, Client) and server.auth is None:  # Otherwise it may be another account's.
        server = server.server
    named = repr(server) if isinstance(server, str | StdioServerParameters) else str(id(server))
    return sha256(named.encode(errors="backslashreplace")).hexdigest()[:12]


def _cause(error: BaseException) -> str:
    return _cause(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else type(error).__name__
