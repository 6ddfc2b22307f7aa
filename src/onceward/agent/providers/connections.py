"""The HTTP clients under a model: one for each event loop, and each request of ours watched."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Iterator
from functools import partial
from typing import Any

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.models.fallback import FallbackModel
from pydantic_ai.models.wrapper import WrapperModel

from onceward.agent.providers import attempts

Factory = Callable[..., httpx2.AsyncClient]


def members(model: Model) -> Iterator[Model]:
    """The models that may answer for this one."""
    if isinstance(model, FallbackModel):
        yield from (it for each in model.models for it in members(each))
    elif isinstance(model, WrapperModel):
        yield from members(model.wrapped)
    else:
        yield model


def for_each_loop(factory: Factory, client: Any = None) -> Any:
    """A client that any thread and any loop may use. A pool of connections is bound to one loop."""
    client = client or factory(transport=httpx2.AsyncBaseTransport())  # It only builds requests.
    client.send = _PerLoop(factory).send
    return client


def watch(model: Model) -> bool:
    """Whether its requests can be seen. Those that others make with the same model pass unchanged."""
    provider: Any = model.provider
    if provider is None:
        return False
    if (own := getattr(provider, "_own_http_client", None)) and provider._http_client_factory:
        for_each_loop(provider._http_client_factory, own)
        provider._own_http_client = None  # Or it would replace this client when it meets another loop.
    client: Any = next(_http_clients(provider.client), None)
    if client is not None and getattr(client.send, "func", None) is not attempts.send:
        client.send = partial(attempts.send, client.send)
    return client is not None


def _http_clients(holder: object, depth: int = 2) -> Iterator[httpx2.AsyncClient]:
    """Each SDK keeps its own under another name."""
    held = list(getattr(holder, "__dict__", {}).values()) if depth else []
    yield from (it for it in held if isinstance(it, httpx2.AsyncClient))
    for it in held:
        yield from _http_clients(it, depth - 1)


class _PerLoop:
    def __init__(self, factory: Factory):
        self._factory = factory
        self._clients: dict[asyncio.AbstractEventLoop, tuple[httpx2.AsyncClient, object]] = {}

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        loop = asyncio.get_running_loop()
        if loop not in self._clients:
            for other in list(self._clients):
                if other.is_closed():
                    self._clients.pop(other, None)
            client = self._factory()
            self._clients[loop] = client, (closer := _closing(client))
            await anext(closer)
        return await self._clients[loop][0].send(request, **options)


async def _closing(client: httpx2.AsyncClient) -> AsyncGenerator[None]:
    """A loop closes its generators as it ends, and gives no other notice."""
    try:
        yield
    finally:
        await client.aclose()
