"""One of the processes that share the open runs: its tools, its model, and its agents."""

import asyncio
import logging
import re
import time
from contextlib import closing
from random import Random

from onceward import Agent, Happened, Node, Reply, ToolCall, ToolContext, Workflow, tool
from stores.agent_campaign.ledger import Ledger

SHAPES = ("agent", "parent", "workflow")
PADDING = " And so on." * 60  # So that a few results fill the context.
CONTEXT_TOKENS = 1_500

logging.getLogger("onceward").addHandler(logging.NullHandler())  # The time-outs are meant.


def shape_of(run_id):
    return run_id.partition("-")[0]


class Worker:
    def __init__(self, url, folder, seed):
        self._url, self._folder, self._random = url, folder, Random(seed)
        self._tools = self._make_tools()

    def resume(self, run_id):
        with closing(self._program(run_id)) as program:
            self._how = self._random.choice(["run", "arun"])
            if self._how == "run":
                return program.run("Go.", run_id=run_id)
            return asyncio.run(program.arun("Go.", run_id=run_id))

    def work(self):
        while True:
            if open_runs := sorted(path.name for path in (self._folder / "open").iterdir()):
                self.resume(self._random.choice(open_runs))
            time.sleep(self._random.random() / 200)

    def _act(self, name, key, may_time_out=False, **details):
        """It may be killed, or time out, before the effect and after it."""
        time.sleep(self._random.random() / 60)
        if may_time_out and self._random.random() < 0.05:
            raise TimeoutError
        Ledger.of(self._folder, key).add(what="ran", tool=name, key=key, how=self._how, **details)
        time.sleep(self._random.random() / 60)
        if may_time_out and self._random.random() < 0.1:
            raise TimeoutError
        return f"Done.{PADDING}"

    def _make_tools(self):
        def has_run(key: str) -> Happened | bool:
            return Happened("Found.") if Ledger.of(self._folder, key).all("ran", key=key) else False

        @tool
        def pay(key: str) -> str:
            return self._act("pay", key, may_time_out=True)

        usual = self._random.choice(["EUR", "USD"])  # As if each worker were another deploy.

        @tool(approval=True)
        def refund(key: str, cents: int, currency: str = usual) -> str:
            return self._act("refund", key, arguments={"key": key, "cents": cents, "currency": currency})

        @tool(probe=has_run)
        async def email(key: str) -> str:
            return await asyncio.to_thread(self._act, "email", key, may_time_out=True)

        @tool(effect_class="idempotent-keyed")
        def charge(key: str, context: ToolContext) -> str:
            return self._act("charge", key, not has_run(key), idempotency_key=context.idempotency_key)

        return [pay, refund, email, charge]

    def _program(self, run_id):
        shared = {"store": self._url, "lock_timeout": 60, "patience": 0}

        def agent(role, **options):
            model = Model(Ledger(self._folder, run_id), run_id, role, self._random)
            return Agent(model, self._tools, max_context_tokens=CONTEXT_TOKENS, **shared, **options)

        if shape_of(run_id) == "workflow":
            nodes = {"left": Node(agent("node")), "right": Node(agent("node", max_turns=2))}
            return Workflow(nodes | {"last": Node(agent("node"), after=["left"])}, **shared)
        return (
            agent("root", agents={"helper": agent("child")})
            if shape_of(run_id) == "parent"
            else agent("root")
        )


class Model:
    """Asks for calls at random, each under a new key, so a key that ran twice is the runner's doing."""

    def __init__(self, ledger, run_id, role, random):
        self._ledger, self._run_id, self._role, self._random = ledger, run_id, role, random

    def __call__(self, request):
        random, offered = self._random, {it.name for it in request.tools}
        text = "\n".join(message.content for message in request.messages)
        for key in {*re.findall(r"Signal (\S+)\.", text)}:
            if not self._ledger.all("shown", key=key):
                self._ledger.add(what="shown", key=key)
        time.sleep(random.random() / 200)
        has_worked = any(message.role == "tool" for message in request.messages)
        if not offered or (has_worked and random.random() < (0.25 if self._role == "root" else 0.6)):
            return Reply("Finished.", tokens=10)
        if "start_workflow" in offered and random.random() < (0.2 if has_worked else 0.8):
            nodes = [{"node_id": self._new_id(), "agent": "helper", "task": {"goal": "Help."}} for _ in "ab"]
            return Reply(tool_calls=[ToolCall(self._new_id(), "start_workflow", {"nodes": nodes})], tokens=10)
        calls, reply = [self._new_call() for _ in range(random.randint(1, 3))], self._new_id()
        earlier = [call for message in request.messages for call in message.tool_calls]
        if (paid := [it for it in earlier + calls if it.name == "pay"]) and random.random() < 0.2:
            calls.append(ToolCall(self._new_id(), "pay", random.choice(paid).arguments))
        for call in calls:
            self._ledger.add(
                what="asked", tool=call.name, key=call.arguments["key"], reply=reply, role=self._role
            )
        return Reply(tool_calls=calls, tokens=10)

    def _new_call(self):
        name = self._random.choice(["pay", "pay", "refund", "email", "charge"])
        arguments = {"key": f"{self._run_id}/{self._new_id()}"}
        if name == "refund":
            arguments["cents"] = self._random.randrange(10_000)
        return ToolCall(self._new_id(), name, arguments)

    def _new_id(self):
        return f"{self._random.getrandbits(48):012x}"


def work(url, folder, seed):
    Worker(url, folder, seed).work()
