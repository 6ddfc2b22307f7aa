"""Lets a user's synchronous SDK client carry the requests of Pydantic AI, which takes only async ones.

They go through the client's own `post`, so its credentials, routing and retries all apply.
"""

import asyncio
import json
import threading
from concurrent.futures import Future
from contextvars import copy_context
from inspect import iscoroutinefunction
from typing import Any

import httpx2

from onceward.agent.providers import attempts

BASE_URL = "http://your-own-client.invalid"  # Nothing is ever sent to it.
_OF_THE_STAND_IN = (
    "x-stainless-",
    "authorization",
    "x-api-key",
    "host",
    "content-",
    "accept",
    "connection",
    "user-agent",
    "anthropic-version",
)


def is_a_blocking_client(client: object) -> bool:
    return hasattr(client, "post") and not iscoroutinefunction(client.post)


def options_for(client: Any, sdk: Any) -> dict[str, Any]:
    """Those of an async client that stands in for this one."""
    http = httpx2.AsyncClient(transport=_Transport(client, sdk))
    return {
        "base_url": BASE_URL,
        "api_key": attempts.NO_KEY,
        "max_retries": 0,
        "timeout": None,
        "http_client": http,
    }


class _Transport(httpx2.AsyncBaseTransport):
    def __init__(self, client: Any, sdk: Any):
        self._client, self._sdk = client, sdk

    async def handle_async_request(self, request: httpx2.Request) -> httpx2.Response:
        done = Future[httpx2.Response]()
        done.set_running_or_notify_cancel()

        def post() -> None:
            try:
                done.set_result(self._post(request))
            except BaseException as error:
                done.set_exception(error)

        # A pool would limit how many calls run at once, and hold up the program's end.
        threading.Thread(target=copy_context().run, args=(post,), name="onceward-client", daemon=True).start()
        return await asyncio.wrap_future(done)

    def _post(self, request: httpx2.Request) -> httpx2.Response:
        headers = {name: it for name, it in request.headers.items() if not name.startswith(_OF_THE_STAND_IN)}
        params = {name: it for name, it in request.url.params.items() if name != "beta"}
        try:
            response = self._client.post(
                request.url.path,
                cast_to=httpx2.Response,
                body=json.loads(request.content),
                options={"headers": headers, "params": params},
            )
        except self._sdk.APIStatusError as error:
            response = error.response
        except self._sdk.APIConnectionError as error:
            attempts.note_last_of_several(self._client, error.request)
            raise (error.__cause__ or error) from None
        attempts.note_last_of_several(self._client, response.request)
        return attempts.with_content(response, response.content)
