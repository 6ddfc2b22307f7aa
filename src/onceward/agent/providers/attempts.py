"""The HTTP requests of one call. An SDK retries in silence, and a retry may be billed."""

from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from hashlib import sha256
from typing import Any
from urllib.parse import unquote

import httpx2
from attrs import Factory, define

from onceward.agent.models import ModelError
from onceward.agent.providers import bodies

NO_KEY = "none"  # A local server wants no key, but an SDK insists on one.
_NEVER_SENT = (
    httpx2.ConnectError,
    httpx2.ConnectTimeout,
    httpx2.PoolTimeout,
    httpx2.UnsupportedProtocol,
    httpx2.LocalProtocolError,
)
_SECRET_NAMES = ("auth", "key", "token", "secret", "password", "cookie")


@define
class Attempts:
    idempotency_key: str | None
    billable: int = 0  # Those that the model may have worked on.
    secrets: set[str] = Factory(set)
    # Of the last one.
    is_a_stream: bool = False
    problem: ModelError | None = None  # What is wrong with a body that came with status 200.
    fingerprint: object = None  # By which some servers name themselves.

    def note_secrets(self, url: httpx2.URL, *mappings: Mapping[str, Any]) -> None:
        named = [it for mapping in (url.params, *mappings) for it in mapping.items()]
        found = [it for name, it in named if any(word in name.lower() for word in _SECRET_NAMES)]
        texts = (it for it in (*found, unquote(url.password)) if isinstance(it, str))
        self.secrets |= {it.removeprefix("Bearer ") for it in texts} - {NO_KEY}

    def note_secrets_of(self, client: Any) -> None:
        """An error may quote one that no request has shown, and an SDK may take them off its requests."""
        keys = {name: getattr(client, name, None) for name in ("api_key", "auth_token")}
        extras = (getattr(client, name, None) or {} for name in ("default_headers", "default_query"))
        self.note_secrets(httpx2.URL(str(getattr(client, "base_url", ""))), keys, *extras)


_current: ContextVar[Attempts | None] = ContextVar("attempts", default=None)


@contextmanager
def recording(attempts: Attempts) -> Iterator[None]:
    outer = _current.get()
    _current.set(attempts)
    try:
        yield
    finally:
        _current.set(outer)  # Not `reset`, which raises if a coroutine is collected in another context.


def is_refusal(status: int) -> bool:
    """Turned away before any work. After a time-out or a server's error, the model may have run."""
    return status in (503, 529) or (400 <= status < 500 and status not in (408, 499))


async def send(
    inner: Callable[..., Awaitable[httpx2.Response]], request: httpx2.Request, **options: Any
) -> httpx2.Response:
    """In place of an HTTP client's own."""
    if (attempts := _current.get()) is None:
        return await inner(request, **options)
    attempts.note_secrets(request.url, request.headers)
    attempts.is_a_stream, attempts.problem = False, None
    if attempts.idempotency_key is not None:
        # A gateway that honours the header answers a repeated request from its cache.
        key = sha256(attempts.idempotency_key.encode(errors="replace") + await request.aread())
        request.headers.setdefault("Idempotency-Key", key.hexdigest())
    attempts.billable += 1
    try:
        response = await inner(request, **options)
    except _NEVER_SENT:
        attempts.billable -= 1
        raise
    attempts.billable -= is_refusal(response.status_code)
    if not response.is_success:
        return response
    if options.get("stream") and "json" not in response.headers.get("content-type", ""):
        attempts.is_a_stream = True
        return response
    content, attempts.problem, attempts.fingerprint = bodies.examined(
        request.url.path, await response.aread()
    )
    return with_content(response, content, "application/json")


def note_last_of_several(client: object, request: httpx2.Request) -> None:
    """Of a client that shows only its last request, and not what came of the others."""
    if attempts := _current.get():
        attempts.note_secrets(request.url, request.headers)
        attempts.note_secrets_of(client)
        attempts.billable += int(request.headers.get("x-stainless-retry-count", 0))


def with_content(response: httpx2.Response, content: bytes, media_type: str | None = None) -> httpx2.Response:
    headers = httpx2.Headers(response.headers)
    for name in ("content-encoding", "content-length", "transfer-encoding"):
        headers.pop(name, None)
    if media_type:
        headers["content-type"] = media_type
    return httpx2.Response(response.status_code, headers=headers, content=content, request=response.request)
