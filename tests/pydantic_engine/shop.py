"""A real agent with a scripted model. Payments and requests are counted in files, outside the store."""

import asyncio
import json
import multiprocessing
import os
import signal
import uuid

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart, ToolReturnPart
from pydantic_ai.models.function import DeltaToolCall, FunctionModel

from onceward import Guard
from onceward.integrations.pydantic_ai import OncewardDurability

REFUND = ("refund", {"order": "7", "cents": 900})


class Shop:
    def __init__(self, folder):
        self.folder, self.guard = folder, Guard(f"sqlite:///{folder}/onceward.db")

    def note(self, book, line):
        with (self.folder / book).open("a") as file:
            print(line, file=file)

    def read(self, book):
        return path.read_text().splitlines() if (path := self.folder / book).exists() else []

    @property
    def paid(self):
        return self.read("bank")

    @property
    def asked(self):
        return len(self.read("requests"))

    def pay(self, order, cents):
        self.note("bank", f"{order} {cents}")
        return f"Refunded {order}."

    def refund(self, then=lambda: None):
        def refund(order: str, cents: int) -> str:
            receipt = self.pay(order, cents)
            then()
            return receipt

        return refund

    def model(self, *turns):
        """A turn is a call or a list of calls, under fresh ids. The answer is all that it was told."""

        def respond(messages, info):
            done = sum(isinstance(it, ModelResponse) for it in messages)
            self.note("requests", done)
            if done >= len(turns):
                told = [part for it in messages for part in it.parts if isinstance(part, ToolReturnPart)]
                return ModelResponse([TextPart(" | ".join(str(it.content) for it in told) or "Nothing.")])
            calls = turns[done] if isinstance(turns[done], list) else [turns[done]]
            return ModelResponse([ToolCallPart(name, given, uuid.uuid4().hex) for name, given in calls])

        async def stream(messages, info):
            for index, part in enumerate(respond(messages, info).parts):
                if isinstance(part, TextPart):
                    yield part.content
                else:
                    yield {
                        index: DeltaToolCall(
                            part.tool_name, json.dumps(part.args), tool_call_id=part.tool_call_id
                        )
                    }

        return FunctionModel(respond, stream_function=stream)

    def agent(self, *turns, model=None, capabilities=(), handler=None, name="support", **options):
        durability = OncewardDurability(self.guard, event_stream_handler=handler)
        return Agent(
            model or self.model(*turns), name=name, capabilities=[*capabilities, durability], **options
        )


def run(agent, prompt="Refund order 7", run_id="ticket-81", **options):
    return asyncio.run(agent.run(prompt, run_id=run_id, **options))


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def fail():
    raise ConnectionError("the bank hung up")


def start(function):
    """Forked, since importing Pydantic AI takes seconds."""
    (process := multiprocessing.get_context("fork").Process(target=function, daemon=True)).start()
    return process


def killed(function):
    (process := start(function)).join()
    assert process.exitcode == -signal.SIGKILL
