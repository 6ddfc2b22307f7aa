"""A run's record. Each step and each effect is one guarded call, so `Guard` decides all that may run."""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from onceward.guard.forms import Form
from onceward.guard.function import id_of
from onceward.guard.guard import Guard
from onceward.kernel import digests
from onceward.kernel.authority.state import EffectClass
from onceward.kernel.errors import Refused, StoreError
from onceward.runner.offloading import off_the_loop

Work = Callable[[], Awaitable[Any]]
STEP = "pydantic-ai.step"


def digest(value: object) -> str:
    return digests.digest(Form("a value of the run", value).exact).hex()[:24]


async def _step(key: str, run: str, step: str, work: Work) -> str:
    """As text, so that NaN, a lone surrogate or any depth comes back exactly as it was."""
    return json.dumps(await work(), separators=(",", ":"))


async def _effect(key: str, run: str, arguments: object, work: Work) -> Any:
    return await work()


class Recorder:
    """The guarded functions, which all runs of an agent share."""

    def __init__(self, guard: Guard):
        self._guard = guard
        self.step = self._guarded(_step, STEP, "pure")
        self.effect = cache(lambda name, effect_class: self._guarded(_effect, name, effect_class))

    def has_step(self, key: str) -> bool:
        try:
            return self._guard.status(id_of(STEP, key)).state == "completed"
        except Refused as refusal:
            if refusal.code != "call-not-found":
                raise
            return False

    def _guarded(
        self, function: Callable[..., Any], name: str, effect_class: EffectClass
    ) -> Callable[..., Any]:
        once = self._guard.once(
            name=name, key=lambda key: key, ignore=("key", "work"), effect_class=effect_class
        )
        return once(function)


class Journal:
    """One pass through a run, from its start. A step's place never depends on which task came first."""

    def __init__(self, recorder: Recorder, agent: str, run_id: str):
        self._recorder, self.agent, self.run_id = recorder, agent, run_id
        self._taken: Counter[str] = Counter()
        self._halted: Exception | None = None

    def next_place(self, series: str) -> str:
        return f"{series}/{self._taken[series]}"

    def take_place(self, series: str) -> str:
        place = self.next_place(series)
        self._taken[series] += 1
        return place

    async def step(self, place: str, work: Work) -> Any:
        """The result that is recorded at `place`, or else that of `work`. An exception records nothing."""
        with self._halting():
            return json.loads(await self._recorder.step(self._key(place), self.run_id, place, work))

    async def has(self, place: str) -> bool:
        with self._halting():
            return await off_the_loop(self._recorder.has_step, self._key(place))

    async def effect(
        self, tool: str, effect_class: EffectClass, key: str, run: str, arguments: object, work: Work
    ) -> Any:
        return await self._recorder.effect(f"{self.agent}.{tool}", effect_class)(key, run, arguments, work)

    def halt(self, error: Exception) -> Exception:
        """A hook may turn an error into a message for the model. This one is raised again at each step."""
        self._halted = self._halted or error
        return error

    def raise_if_halted(self) -> None:
        if self._halted:
            raise self._halted

    def mismatch(self, problem: str) -> Exception:
        return self.halt(Refused("run-mismatch", f"run {self.run_id!r} of {self.agent} {problem}"))

    @contextmanager
    def _halting(self) -> Iterator[None]:
        self.raise_if_halted()
        try:
            yield
        except (Refused, StoreError) as error:
            self.halt(error)
            raise

    def _key(self, place: str) -> str:
        return json.dumps([self.agent, self.run_id, place])
