"""Questions for a person, as interrupts, and the answers that come back in `Command(resume=...)`.

LangGraph matches answers to calls of `interrupt()` by their order, and gives them again whenever the node
runs again. That cannot serve here: a question may be settled by an operator and never be asked again, and
"it did not happen" is true of one attempt only. So an answer names its question, and is taken out of
LangGraph's sequence, where a tool's own `interrupt()` would mistake it for its own.
"""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Literal
from weakref import WeakKeyDictionary

from langchain_core.runnables import RunnableConfig
from langgraph._internal._constants import CONFIG_KEY_CHECKPOINT_NS, CONFIG_KEY_SCRATCHPAD
from langgraph.errors import GraphInterrupt
from langgraph.types import Interrupt
from pydantic import BaseModel, JsonValue, StrictBool, ValidationError

from onceward.guard.guard import Guard
from onceward.kernel.errors import Refused

ID = "onceward_id"
Kind = Literal["approval", "in-doubt"]


class Approval(BaseModel):
    onceward_id: str
    approved: StrictBool
    by: str = ""
    reason: str = ""

    def record(self, guard: Guard) -> None:
        if self.approved:
            guard.approve(self.onceward_id, by=self.by, reason=self.reason)
        else:
            guard.deny(self.onceward_id, by=self.by, reason=self.reason)


class Ruling(BaseModel):
    onceward_id: str
    happened: StrictBool
    by: str = ""
    result: JsonValue = None

    def record(self, guard: Guard) -> None:
        guard.resolve(self.onceward_id, happened=self.happened, result=self.result, by=self.by)


_ANSWERS: dict[Kind, type[Approval | Ruling]] = {"approval": Approval, "in-doubt": Ruling}


class Task:
    """One run of a tool node, which its parallel calls share."""

    _lock = threading.Lock()
    _running: WeakKeyDictionary[object, "Task"] = WeakKeyDictionary()

    def __init__(self, namespace: str):
        self._namespace = namespace
        self._answers: dict[str, object] = {}
        self._calls: set[asyncio.Future[None]] = set()

    @classmethod
    def of(cls, config: RunnableConfig) -> "Task":
        settings = config.get("configurable", {})
        task = cls(settings.get(CONFIG_KEY_CHECKPOINT_NS, ""))
        if scratchpad := settings.get(CONFIG_KEY_SCRATCHPAD):
            with cls._lock:
                # The scratchpad itself cannot be a weak key. This closure of its own lives as long.
                task = cls._running.setdefault(scratchpad.get_null_resume, task)
                task._take_answers(scratchpad)
        return task

    def _take_answers(self, scratchpad: Any) -> None:
        if _is_answer(unaddressed := scratchpad.get_null_resume(False)):
            scratchpad.get_null_resume(True)  # The guard of an agent that a tool runs can still read it.
            self._answers.setdefault(unaddressed[ID], unaddressed)
        for answer in [*filter(_is_answer, scratchpad.resume)]:
            scratchpad.resume.remove(answer)
            self._answers[answer[ID]] = answer

    def record_answer(self, guard: Guard, kind: Kind, call_id: str) -> str | None:
        """If this very question was answered. Returns what was wrong with the answer."""
        try:
            if call_id in self._answers:
                _ANSWERS[kind].model_validate(self._answers[call_id]).record(guard)
        except ValidationError as error:
            return "; ".join(f"{it['loc'][0]}: {it['msg']}" for it in error.errors())
        except Refused as refusal:
            return str(refusal)
        return None

    def interrupt(self, kind: Kind, call_id: str, **shown: Any) -> GraphInterrupt:
        schema = _ANSWERS[kind].model_json_schema()
        schema["properties"][ID]["const"] = call_id
        question = {ID: call_id, "kind": kind, **shown}
        return GraphInterrupt([Interrupt.from_ns(question, self._namespace, response_schema=schema)])

    @contextmanager
    def under_way(self) -> Iterator[None]:
        self._calls.add(finished := asyncio.get_running_loop().create_future())
        try:
            yield
        finally:
            finished.set_result(None)

    async def calls_finished(self) -> None:
        """An async node ends at its first interrupt, which would cut its other calls off, in doubt."""
        await asyncio.wait(self._calls)


def _is_answer(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get(ID), str)
