"""What the two SDKs share: making a client, accounting for its retries, and sorting its errors."""

import json
import re
from abc import ABC, abstractmethod
from contextvars import ContextVar
from hashlib import sha256
from importlib import import_module
from typing import Any, ClassVar

import msgspec
from attrs import evolve

from onceward.kernel.authority import inputs
from onceward.kernel.errors import InvalidInput
from onceward.runner.agent.models import ContextOverflow, ModelError, Reply, Request

# Not JSON, so that the call is sent back to the model and never runs on half of its arguments.
CUT_OFF = "[These arguments were cut off, because the reply reached its token limit.]"
MAX_ERROR_LENGTH = 1000

# Servers agree on no code for this, so their wordings are listed.
_OVERFLOW = re.compile(
    r"context[ _](length|window|size|limit)|(prompt|input) is too long|maximum (prompt|model) length"
    r"|input token count.*exceeds|reduce the length of the messages",
    re.IGNORECASE,
)
_KEY_LIKE = re.compile(r"\bsk-[\w*.-]+")
_statuses: ContextVar[list[int]] = ContextVar("statuses")  # Of each response to the call in progress.


class SdkModel(ABC):
    """`settings` go into every request as they are, such as `temperature=0`.

    `client` is a synchronous SDK client of your own, in place of the four options before it.
    """

    package: ClassVar[str]

    def __init__(
        self,
        name: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_retries: int | None = None,
        timeout: float | None = None,
        client: Any = None,
        **settings: Any,
    ):
        self.name = inputs.identifier("a model's name", name)
        self._settings = settings
        self._sdk = _import_sdk(self.package)
        stated = {"base_url": base_url, "api_key": api_key, "max_retries": max_retries, "timeout": timeout}
        options: dict[str, Any] = {key: value for key, value in stated.items() if value is not None}
        if client is None:
            hooks = {"response": [lambda response: _statuses.get([]).append(response.status_code)]}
            client = self._connect(options | {"http_client": self._sdk.DefaultHttpxClient(event_hooks=hooks)})
        elif options or type(client).__name__.startswith("Async"):
            raise InvalidInput(
                "invalid-argument", f"client= takes a synchronous client, and none of {[*stated]}"
            )
        self._client = client

    def __call__(self, request: Request) -> Reply:
        statuses: list[int] = []
        restore = _statuses.set(statuses)
        try:
            response = self._send(request, self._settings_for(request)).http_response
        except self._sdk.APIError as error:
            failure = self._failure(error, statuses)
        else:
            reply = self._reply(response.content)
            return evolve(reply, usage_unknown=_earlier_attempt_may_be_billed(response.request, statuses))
        finally:
            _statuses.reset(restore)
        raise failure  # Outside the handler, because the SDK's error holds the request and so the key.

    def __repr__(self) -> str:
        return f"{self.package}:{self.name}"

    @abstractmethod
    def _connect(self, options: dict[str, Any]) -> Any:
        """The SDK's client."""

    @abstractmethod
    def _send(self, request: Request, settings: dict[str, Any]) -> Any:
        """The SDK's raw response."""

    @abstractmethod
    def _read(self, body: object) -> Reply:
        """Raises `msgspec.ValidationError` if the body is not a reply."""

    def _reply(self, content: bytes) -> Reply:
        try:
            return self._read(json.loads(content))
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            problem = f"sent something other than a reply ({error}): {content.decode(errors='replace')}"
        raise ModelError(self._safe(problem))

    def _failure(self, error: Any, statuses: list[int]) -> ModelError:
        status = getattr(error, "status_code", None)
        if status is None:
            return ModelError(self._safe(f"gave no answer: {error} ({type(error.__cause__).__name__})"))
        is_free = _is_refusal(status) and not _earlier_attempt_may_be_billed(error.request, statuses[:-1])
        overflowed = status == 413 or (status in (400, 422, 500) and _OVERFLOW.search(str(error.body)))
        problem = self._safe(f"answered {status}: {_message(error.body)}")
        return (ContextOverflow if overflowed else ModelError)(problem, tokens=0 if is_free else None)

    def _safe(self, problem: str) -> str:
        """Servers quote the key that they turn down, and this text goes into the log."""
        for secret in (getattr(self._client, name, None) for name in ("api_key", "auth_token")):
            if isinstance(secret, str) and len(secret) >= 8:  # A shorter one is a stand-in, such as "none".
                problem = problem.replace(secret, "[key]")
        return f"{self!r} {_KEY_LIKE.sub('[key]', problem)[:MAX_ERROR_LENGTH]}"

    def _settings_for(self, request: Request) -> dict[str, Any]:
        # Settings about tools are refused in a request that offers none.
        dropped = () if request.tools else ("tool_choice", "parallel_tool_calls")
        settings = {key: value for key, value in self._settings.items() if key not in dropped}
        return settings | {"extra_headers": _headers(request) | settings.get("extra_headers", {})}

    def _no_key(self) -> InvalidInput:
        return InvalidInput("invalid-argument", f"{self!r} needs a key: set {self.package.upper()}_API_KEY")


def _import_sdk(package: str) -> Any:
    try:
        return import_module(package)
    except ImportError as error:
        raise ImportError(f"this model needs the {package} SDK: pip install 'onceward[{package}]'") from error


def _headers(request: Request) -> dict[str, str]:
    """Lets a gateway that honours the header answer a repeated call from its cache."""
    key = request.idempotency_key
    return {} if key is None else {"Idempotency-Key": sha256(key.encode(errors="replace")).hexdigest()}


def _is_refusal(status: int) -> bool:
    """Turned away before any work. After a time-out or a server's error, the model may have run."""
    return status in (503, 529) or (400 <= status < 500 and status not in (408, 499))


def _earlier_attempt_may_be_billed(last_request: Any, statuses: list[int]) -> bool:
    """An attempt that got no response has no status, and neither has any made by a user's own client."""
    retries = int(last_request.headers.get("x-stainless-retry-count", 0))
    return retries > sum(map(_is_refusal, statuses))


def _message(body: object) -> object:
    while isinstance(body, dict) and (inner := body.get("error") or body.get("message")):
        body = inner
    return body
