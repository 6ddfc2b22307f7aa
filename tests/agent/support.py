"""Scripted models, and tools whose effects are counted in a file, outside onceward."""

import os
import signal
from importlib import import_module
from pathlib import Path

from onceward import Agent, Reply, ToolCall, tool
from stores.support import PATIENCE, wait_until


def scripted(*turns, tokens=10):
    """Each turn is a list of calls. After the last, it answers with the results that it was sent."""

    def model(request):
        turn = sum(message.role == "assistant" for message in request.messages)
        if turn < len(turns) and request.tools:
            return Reply(tool_calls=turns[turn], tokens=tokens, usd=0)
        told = "|".join(it.content for it in request.messages if it.role == "tool")
        return Reply(told or "done", tokens=tokens, usd=0)

    return model


def call(name, call_id=None, /, **arguments):
    return ToolCall(call_id or name, name, arguments)


def results(outcome):
    return [(it.tool_call_id, it.content, it.is_error) for it in outcome.messages if it.role == "tool"]


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def call_by_name(module, function, *arguments):
    getattr(import_module(module), function)(*arguments)


def finish(process):
    process.join(PATIENCE)
    return process.exitcode


def was_killed(process):
    return finish(process) == -signal.SIGKILL


class World:
    """A store, and a folder that stands for everything outside it. It can be sent to another process."""

    def __init__(self, url, folder):
        self.url, self._folder = url, Path(folder)

    def do(self, effect):
        with (self._folder / "effects").open("a") as file:
            file.write(f"{effect}\n")

    @property
    def effects(self):
        path = self._folder / "effects"
        return path.read_text().splitlines() if path.exists() else []

    def wait_for(self, effect):
        wait_until(lambda: effect in self.effects, effect)

    def open(self, gate):
        (self._folder / f"gate-{gate}").touch()

    def wait_at(self, gate):
        wait_until((self._folder / f"gate-{gate}").exists, f"the gate {gate}")

    def refund(self, then=lambda: None, **options):
        @tool(**options)
        def refund(order: str) -> str:
            self.do(order)
            then()
            return f"refunded {order}"

        return refund

    def agent(self, model, *tools, **options):
        return Agent(model, tools, store=self.url, **options)

    def refunder(self, *orders, then=lambda: None, tool_options=None, **options):
        """One reply that refunds each order, with the order as the call's id."""
        calls = [call("refund", order, order=order) for order in orders]
        return self.agent(scripted(calls), self.refund(then, **(tool_options or {})), **options)
