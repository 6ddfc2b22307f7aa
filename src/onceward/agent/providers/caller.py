"""Makes one model call through Pydantic AI, and accounts for all that it may have cost."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from attrs import evolve
from pydantic_ai import direct
from pydantic_ai.exceptions import (
    AgentRunError,
    FallbackExceptionGroup,
    ModelAPIError,
    ModelConnectionError,
    ModelHTTPError,
    UserError,
)
from pydantic_ai.messages import ModelResponse, PartDeltaEvent, PartStartEvent, TextPart, TextPartDelta
from pydantic_ai.models import Model

from onceward.agent import spans
from onceward.agent.models import ModelError, Reply, Request
from onceward.agent.providers import blocking, connections, errors, replies, translation
from onceward.agent.providers.attempts import Attempts, is_refusal, recording
from onceward.agent.providers.conversation import Conversation
from onceward.agent.providers.prices import Prices
from onceward.agent.providers.settings import in_force, without_tools
from onceward.agent.providers.translation import Concession

MAX_ERROR_LENGTH = 1000
_MAY_BLAME_THE_HISTORY = (400, 404, 422, 500)


class Caller:
    """An async model. Any thread and any event loop may share one."""

    def __init__(self, model: Model, settings: Mapping[str, Any], price: Mapping[str, object] | None):
        self.name = model.model_name
        self._model, self._members = model, list(connections.members(model))
        self._prices = Prices(self._members, price)
        watched = [connections.watch(it) for it in self._members]
        self._is_watched = all(watched)
        self._clients = [it.provider.client for it in self._members if it.provider]
        self._providers = {it.system for it in self._members}
        self._can_stream = all(_can_stream(it) for it in self._members)
        self._settings = in_force(self._members, settings)
        self._needs: set[Concession] = set()  # Of every request to this server.

    def __repr__(self) -> str:
        return f"{self._model.system}:{self.name}"

    def estimate_usd(self, input_tokens: int, output_tokens: int) -> Decimal | None:
        return self._prices.estimate(input_tokens, output_tokens)

    async def __call__(self, request: Request) -> Reply:
        attempts = Attempts(request.idempotency_key)
        spans.tell(provider=self._model.system)
        try:
            with recording(attempts):
                return await self._reply(request, attempts)
        except ModelError as error:
            for client in self._clients:
                attempts.note_secrets_of(client)
            text = errors.without_secrets(str(error), attempts.secrets)[:MAX_ERROR_LENGTH]
            failure = type(error)(f"{self!r} {text}", tokens=error.tokens, usd=error.usd)
        raise failure  # Outside the handler, because the SDK's error holds the request and so the key.

    async def _reply(self, request: Request, attempts: Attempts) -> Reply:
        conversation = Conversation.of(request.messages)
        response = await self._response(request, conversation, attempts)
        tokens, others_may_be_billed = replies.tokens_of(response), attempts.billable > 1
        usd = None if tokens is None else self._prices.of(response)
        _tell_the_span(response)
        try:
            if attempts.problem:
                raise attempts.problem
            if replies.is_ollama(response, attempts.fingerprint):
                replies.require_all_was_read(response, conversation)
            reply = replies.reply_of(response)
        except ModelError as error:
            error.tokens, error.usd = (None, None) if others_may_be_billed else (tokens, usd)
            raise
        if request.on_text and not self._can_stream and reply.text:
            request.on_text(reply.text)
        return evolve(reply, tokens=tokens, usd=usd, usage_unknown=others_may_be_billed)

    async def _response(
        self, request: Request, conversation: Conversation, attempts: Attempts
    ) -> ModelResponse:
        """An SDK retries until a stream begins. After that, and after a refusal of the history, this does."""
        made, retries = set(self._needs), self._max_retries()
        while True:
            try:
                return await self._send(request, conversation, made, attempts)
            except Exception as raised:
                error = raised.exceptions[-1] if isinstance(raised, FallbackExceptionGroup) else raised
                if not (self._is_watched or isinstance(error, AgentRunError | UserError)):
                    raise  # A fault in code of the user's own, of which only the type is stored.
                failure = self._failure(error, attempts)
            if type(failure) is not ModelError:
                raise failure
            if attempts.is_a_stream and retries:
                retries -= 1
                if request.on_retry:
                    request.on_retry()
                continue
            may_blame_it = isinstance(error, ModelHTTPError) and error.status_code in _MAY_BLAME_THE_HISTORY
            concession = translation.concession_for(str(failure), conversation, made)
            if not (may_blame_it and concession):
                raise failure
            spans.logger.warning("%r refused the history, and is sent it %s", self, concession)
            made.add(concession)
            self._needs |= made & {"with a reply after each result"}

    async def _send(
        self, request: Request, conversation: Conversation, made: set[Concession], attempts: Attempts
    ) -> ModelResponse:
        messages = translation.messages(conversation, made, self._providers)
        tools, settings = request.tools, self._settings
        if not tools:
            settings = without_tools(settings)
            # Anthropic wants the tools of a history defined, even when none may be called.
            if "anthropic" in self._providers and (tools := translation.tools_called_in(conversation)):
                settings["tool_choice"] = "none"
        options: dict[str, Any] = {
            "model_settings": settings,
            "model_request_parameters": translation.parameters(tools),
            "instrument": False,  # Its spans would repeat ours, and hold the prompt.
        }
        if request.on_text is None or not self._can_stream:
            response = await direct.model_request(self._model, messages, **options)
        else:
            async with direct.model_request_stream(self._model, messages, **options) as stream:
                async for event in stream:
                    if text := _text_of(event):
                        request.on_text(text)
                response = stream.get()
        if attempts.is_a_stream and replies.is_unfinished_stream(response):
            raise ModelConnectionError(self.name, "its stream ended before its reply did", phase="read")
        return response

    def _failure(self, error: BaseException, attempts: Attempts) -> ModelError:
        status = error.status_code if isinstance(error, ModelHTTPError) and not error.in_stream else None
        if self._is_watched:
            is_free = not attempts.billable
        else:
            is_free = isinstance(error, UserError) or (status is not None and is_refusal(status))
        if attempts.problem:
            failure = attempts.problem
        elif isinstance(error, ModelAPIError) and (status or error.in_stream):
            failure = errors.reported(error.body or error.message, status)
        else:
            failure = ModelError(
                f"{'was not asked' if is_free else 'gave no answer'}: {error} ({_cause(error)})"
            )
        failure.tokens = 0 if is_free else None
        return failure

    def _max_retries(self) -> int:
        of_the_client = getattr(self._clients[0], "max_retries", None) if self._clients else None
        return int(self._settings.get("max_retries", 2 if of_the_client is None else of_the_client))


def _can_stream(model: Model) -> bool:
    lacks_it = (
        type(model).request_stream is Model.request_stream or getattr(model, "stream_function", True) is None
    )
    return not (lacks_it or (model.base_url or "").startswith(blocking.BASE_URL))


def _text_of(event: object) -> str:
    if isinstance(event, PartStartEvent) and isinstance(event.part, TextPart):
        return event.part.content
    if isinstance(event, PartDeltaEvent) and isinstance(event.delta, TextPartDelta):
        return event.delta.content_delta
    return ""


def _cause(error: BaseException) -> str:
    """The first of httpx's errors under it says most."""
    cause: BaseException | None = error
    while cause is not None and not type(cause).__module__.startswith("httpx"):
        cause = cause.__cause__
    return type(cause or error).__name__


def _tell_the_span(response: ModelResponse) -> None:
    usage = response.usage
    spans.tell(
        provider=response.provider_name,
        response_model=response.model_name,
        response_id=response.provider_response_id,
        finish_reasons=response.finish_reason and [response.finish_reason],
    )
    if replies.tokens_of(response) is not None:
        spans.tell(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
