"""What the two SDKs share: making a client, accounting for its retries, and sorting its errors."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextvars import ContextVar
from hashlib import sha256
from importlib import import_module
from typing import Any, ClassVar
from urllib.parse import unquote

import msgspec
from attrs import Factory, define, evolve

from onceward.agent.models import ModelError, Reply, Request
from onceward.agent.providers import errors
from onceward.kernel.authority import inputs
from onceward.kernel.errors import InvalidInput

MAX_ERROR_LENGTH = 1000
NO_KEY = "none"  # A local server wants no key, but an SDK insists on one.

_NEVER_SENT = ("ConnectError", "ConnectTimeout", "UnsupportedProtocol", "LocalProtocolError")
_SECRET_NAMES = ("auth", "key", "token", "secret", "password", "cookie")


@define
class _Attempts:
    """Of one call. A user's own client does not report them."""

    began_to_send: bool = False
    statuses: list[int] = Factory(list)

    def trace(self, event: str, _: object) -> None:
        self.began_to_send |= event.endswith("send_request_body.started")


_attempts: ContextVar[_Attempts] = ContextVar("attempts")
_HOOKS = {
    "request": [lambda request: request.extensions.update(trace=_attempts.get(_Attempts()).trace)],
    "response": [lambda response: _attempts.get(_Attempts()).statuses.append(response.status_code)],
}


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
        if settings.get("stream"):
            raise InvalidInput("invalid-argument", "replies are not streamed: leave out stream=")
        self._settings, self._sees_attempts = settings, client is None
        self._sdk = _import_sdk(self.package)
        stated = {"base_url": base_url, "api_key": api_key, "max_retries": max_retries, "timeout": timeout}
        options: dict[str, Any] = {key: value for key, value in stated.items() if value is not None}
        if client is None:
            client = self._connect(
                options | {"http_client": self._sdk.DefaultHttpxClient(event_hooks=_HOOKS)}
            )
        elif options or type(client).__name__.startswith("Async"):
            raise InvalidInput(
                "invalid-argument", f"client= takes a synchronous client, and none of {[*stated]}"
            )
        self._client = client

    def __call__(self, request: Request) -> Reply:
        restore = _attempts.set(attempts := _Attempts())
        try:
            return self._ask(request, attempts)
        except ModelError as error:
            failure = type(error)(self._safe(str(error)), tokens=error.tokens)
        finally:
            _attempts.reset(restore)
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
    def _tokens(self, usage: object) -> int | None:
        """Raises `msgspec.ValidationError` if this is no usage."""

    @abstractmethod
    def _read(self, body: object, tokens: int | None) -> Reply:
        """Raises `msgspec.ValidationError` if the body is no reply, and `ModelError` if it is no answer."""

    def _ask(self, request: Request, attempts: _Attempts) -> Reply:
        try:
            response = self._send(request, self._settings_for(request)).http_response
        except Exception as error:
            raise self._failure(error, attempts) from None
        usage_unknown = _earlier_attempt_may_be_billed(response.request, attempts.statuses)
        try:
            return evolve(self._reply(response.content), usage_unknown=usage_unknown)
        except ModelError as error:
            error.tokens = None if usage_unknown else error.tokens
            raise

    def _reply(self, content: bytes) -> Reply:
        body: Any = content.decode(errors="replace")
        fields, tokens = dict[str, Any](), None
        try:
            body = json.loads(content)
            fields = body if isinstance(body, dict) else {}
            tokens = self._tokens(fields["usage"]) if fields.get("usage") else None
            if not fields.get("error"):
                return self._read(body, tokens)
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            if fields.get("choices") or fields.get(
                "content"
            ):  # A model's own words must not pass for an error.
                raise ModelError(
                    f"sent something other than a reply ({error}): {body}", tokens=tokens
                ) from None
        raise errors.reported(body, None, tokens)

    def _failure(self, error: Any, attempts: _Attempts) -> ModelError:
        if isinstance(error, self._sdk.APIStatusError):
            status, earlier = error.status_code, attempts.statuses[:-1]
            is_free = _is_refusal(status) and not _earlier_attempt_may_be_billed(error.request, earlier)
            return errors.reported(error.body, status, 0 if is_free else None)
        cause = type(error.__cause__ or error).__name__
        if self._sent_nothing(error, attempts):
            return ModelError(f"was not asked: {error} ({cause})", tokens=0)
        return ModelError(f"gave no answer: {error} ({cause})")

    def _sent_nothing(self, error: Any, attempts: _Attempts) -> bool:
        if attempts.began_to_send:
            return False
        if isinstance(error, self._sdk.APIConnectionError):
            knows_every_attempt = self._sees_attempts or not _retries(error.request)
            return knows_every_attempt and type(error.__cause__).__name__ in _NEVER_SENT
        return self._sees_attempts or isinstance(error, TypeError | ValueError)  # How SDKs refuse a setting.

    def _safe(self, problem: str) -> str:
        return f"{self!r} {errors.without_secrets(problem, self._secrets())[:MAX_ERROR_LENGTH]}"

    def _secrets(self) -> Iterator[str]:
        client = self._client
        found = [getattr(client, name, None) for name in ("api_key", "auth_token")]
        found.append(unquote(client.base_url.password))
        extras = [self._settings.get(name) for name in ("extra_headers", "extra_query")]
        for named in filter(None, [client.default_headers, client.default_query, *extras]):
            found += [it for name, it in named.items() if any(word in name.lower() for word in _SECRET_NAMES)]
        for secret in found:
            if isinstance(secret, str) and (secret := secret.removeprefix("Bearer ")) != NO_KEY:
                yield secret

    def _settings_for(self, request: Request) -> dict[str, Any]:
        # Settings about tools are refused in a request that offers none.
        dropped = () if request.tools else ("tool_choice", "parallel_tool_calls")
        settings = {key: value for key, value in self._settings.items() if key not in dropped}
        return settings | {"extra_headers": _headers(request) | (settings.get("extra_headers") or {})}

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
    return _retries(last_request) > sum(map(_is_refusal, statuses))


def _retries(last_request: Any) -> int:
    return int(last_request.headers.get("x-stainless-retry-count", 0))
