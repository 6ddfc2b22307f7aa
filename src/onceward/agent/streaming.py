"""`astream`: what a run does, told as it happens. Nothing here is stored, and the run never waits for it."""

import asyncio
from collections.abc import AsyncGenerator, Callable, Collection, Sequence
from contextlib import suppress
from threading import Lock
from typing import Any, Literal

import msgspec
from attrs import asdict, evolve, frozen

from onceward.agent import fibers
from onceward.agent.hosts import outputs
from onceward.agent.hosts.asking import Answered
from onceward.agent.log import batches
from onceward.agent.log.claims import MODEL_CALL, Claims, Dispatch, Reported
from onceward.agent.log.transaction import ROOT, RunTransaction
from onceward.agent.models import Request
from onceward.agent.operating import status
from onceward.agent.options import Listener
from onceward.agent.outcomes import CallStatus, Outcome
from onceward.agent.spans import logger
from onceward.agent.waiting import FiberWaiter
from onceward.kernel.authority.inputs import storable_text
from onceward.kernel.authority.reports import Report
from onceward.kernel.errors import StoreError


@frozen
class StreamEvent:
    """`text` adds to what its agent has said, and `discard` takes its own text off the end of that."""

    kind: Literal["text", "discard", "call", "result", "waiting", "outcome"]
    text: str = ""
    call: CallStatus | None = None  # Of a `call`, a `result` or a `waiting`.
    outcome: Outcome | None = None  # Of the last event.
    agent: str = ROOT  # The path from the root, such as "main/research".

    def to_dict(self) -> dict[str, Any]:
        """As JSON's own types."""
        parts = {"call": self.call and asdict(self.call), "outcome": self.outcome and self.outcome.to_dict()}
        return asdict(self, recurse=False) | parts


Tell = Callable[[StreamEvent], None]


class _Speech:
    """The text of one model call, which the model may send from any thread."""

    def __init__(self, agent: str, tell: Tell):
        self.agent, self._tell = agent, tell
        self._said: list[str] = []
        self._is_over, self._lock = False, Lock()

    def add(self, text: str) -> None:
        with self._lock:
            if not self._is_over:
                self._say(storable_text(text))

    def retry(self) -> None:
        with self._lock:
            if not self._is_over:
                self._discard()

    def end(self, stored: str) -> None:
        """Whatever the model has sent or left out, the client is left with what was stored (STREAM-1)."""
        with self._lock:
            self._is_over = True
            if not stored.startswith("".join(self._said)):
                self._discard()
            self._say(stored[sum(map(len, self._said)) :])

    def _say(self, text: str) -> None:
        if text:
            self._said.append(text)
            self._tell(StreamEvent("text", text, agent=self.agent))

    def _discard(self) -> None:
        if text := "".join(self._said):
            self._said.clear()
            self._tell(StreamEvent("discard", text, agent=self.agent))


class _Narrator:
    """A `Listener`."""

    def __init__(self, tell: Tell, subagents: bool):
        self._tell, self._subagents = tell, subagents
        self._speeches: dict[str, _Speech] = {}  # These are by effect.
        self._open: dict[str, CallStatus] = {}
        self._waiting: set[str] = set()
        self._last_reply = ""  # Of the root.
        self._cut_off: dict[str, str] = {}  # By operation: the start of an answer that is to be continued.

    def listening_to(self, effect_id: str, request: Request) -> Request:
        if (speech := self._speeches.get(effect_id)) is None:
            return request
        speech.retry()
        return evolve(request, on_text=speech.add, on_retry=speech.retry)

    def after_a_write(self, stored: Sequence[Reported], claims: Claims, claimed: Sequence[Dispatch]) -> None:
        run, answers = claims.run, []
        for dispatch, report in stored:
            if speech := self._speeches.pop(dispatch.call.effect.id, None):
                reply, operation_id = _reply_in(report), batches.operation_of(dispatch.call.effect.id)
                speech.end(text := reply.text if reply else "")
                self._last_reply = text if speech.agent == ROOT else self._last_reply
                if reply and (answer := self._whole_answer(operation_id, reply)):
                    answers.append((operation_id, speech.agent, answer))
        try:
            for operation_id, agent, answer in answers:
                if outputs.was_sent_back(run, operation_id):
                    self._tell(StreamEvent("discard", answer, agent=agent))
                    self._last_reply = "" if agent == ROOT else self._last_reply
            self._tell_of_calls(run, claims.in_flight)
        except StoreError as error:  # Calls have been claimed, and must be made all the same.
            logger.warning("the stream of run %r falls behind: %s", run.run_id, error)
        for effect in (it.call.effect for it in claimed if it.call.effect.kind == MODEL_CALL):
            if (operation_id := batches.operation_of(effect.id)) == ROOT or self._subagents:
                agent = next((name for it, name, _ in run.running() if it == operation_id), operation_id)
                self._speeches[effect.id] = _Speech(agent, self._tell)

    def end(self, outcome: Outcome) -> None:
        """The answer may be one that no model gave in this stream: a workflow's, or another worker's."""
        if outcome.text and not (self._last_reply and outcome.text.endswith(self._last_reply)):
            self._tell(StreamEvent("text", outcome.text))
        self._tell(StreamEvent("outcome", outcome=outcome))

    def _whole_answer(self, operation_id: str, reply: Answered) -> str | None:
        """None for a reply after which the agent goes on."""
        text = self._cut_off.pop(operation_id, "") + reply.text
        if reply.kind == "truncated" and not reply.calls:
            self._cut_off[operation_id] = text
        return text if reply.kind == "reply" and not reply.calls else None

    def _tell_of_calls(self, run: RunTransaction, in_flight: Collection[str]) -> None:
        """It compares the run with what it has told, and so makes up for a time that it failed."""
        calls = {status.effect_of(it): it for it in status.outcome(run).calls}
        for effect_id, told in list(self._open.items()):
            call = calls.get(effect_id) or _as_finished(run, effect_id, told)
            if effect_id not in in_flight and call.state != told.state:
                self._open[effect_id] = call
                self._tell(StreamEvent("result", call=call, agent=call.agent))
                if call.state != "unknown":  # One that has timed out may yet have a result.
                    del self._open[effect_id]
        for effect_id, call in calls.items():
            if effect_id in in_flight and effect_id not in self._open:
                self._open[effect_id] = call
                self._tell(StreamEvent("call", call=call, agent=call.agent))
            elif call.state == "waiting" and call.id not in self._waiting:
                self._waiting.add(call.id)
                self._tell(StreamEvent("waiting", call=call, agent=call.agent))


def _reply_in(report: Report) -> Answered | None:
    if report.kind != "done" or report.error:
        return None
    answered = msgspec.json.decode(report.value, type=Answered)
    return answered if answered.kind in ("reply", "truncated") else None


def _as_finished(run: RunTransaction, effect_id: str, call: CallStatus) -> CallStatus:
    """A run's outcome lists a call only until all of its reply's have results."""
    result, is_error = batches.result_of(run, effect_id)
    return evolve(call, state="failed" if is_error else "completed", result=result, needs_ruling=False)


async def events(
    work: Callable[[Listener, FiberWaiter], fibers.Work[Outcome]], subagents: bool
) -> AsyncGenerator[StreamEvent, None]:
    """A client that leaves stops the run, as one that cancels `arun` does."""
    loop, waiter, queue = asyncio.get_running_loop(), FiberWaiter(), asyncio.Queue[StreamEvent | None]()

    def tell(event: StreamEvent | None) -> None:
        with suppress(RuntimeError):  # The loop is closed.
            loop.call_soon_threadsafe(queue.put_nowait, event)

    async def narrated() -> None:
        narrator = _Narrator(tell, subagents)
        narrator.end(await work(narrator, waiter))

    try:
        done = fibers.start(narrated())
        done.add_done_callback(lambda _: tell(None))
        while event := await queue.get():
            yield event
        done.result()
    finally:
        waiter.stop()
