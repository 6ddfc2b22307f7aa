"""Pydantic AI's own suite for durability engines. No cell is declared as less than supported."""

import functools
import json

import pytest
from pydantic_ai.durable_exec.conformance import DurableEngineSuite, EngineRun

from onceward import Guard
from onceward.integrations.pydantic_ai import OncewardDurability, journal


class Engine:
    name = "onceward"

    def __init__(self, shop, monkeypatch):
        self._shop, self._written = shop, []
        step = journal._step

        @functools.wraps(step)
        async def noted(key, run, place, work):
            """The store keeps no order between calls. A step that ran again would be listed twice."""
            self._written.append((key, place, result := await step(key, run, place, work)))
            return result

        monkeypatch.setattr(journal, "_step", noted)

    def durability(self):
        return OncewardDurability(self._shop.guard)

    async def run(self, agent, prompt):
        self._agent, self._prompt = agent, prompt
        return await self._run("run")

    async def recover(self, run, *, after=None):
        if after is None:
            return await self._run(run.id)
        # No record can be cut short, so the agent is moved to a store that has only its first steps.
        with Guard("sqlite:///half.db") as guard:
            OncewardDurability.from_agent(self._agent)._recorder = recorder = journal.Recorder(guard)
            kept, self._written = self._written[:after], []
            for key, place, result in kept:
                await recorder.step(key, run.id, place, functools.partial(_loaded, result))
            return await self._run(run.id)

    async def _run(self, run_id):
        try:
            output = (await self._agent.run(self._prompt, run_id=run_id)).output
        except Exception as error:
            output = error
        return EngineRun(run_id, output, units=[place for _, place, _ in self._written])


async def _loaded(text):
    return json.loads(text)


class TestOnceward(DurableEngineSuite):
    @pytest.fixture
    def engine(self, shop, monkeypatch):
        monkeypatch.setenv("PYDANTIC_AI_REQUIRE_CONFORMANCE_EXTRAS", "1")  # No cell may be skipped.
        return Engine(shop, monkeypatch)
