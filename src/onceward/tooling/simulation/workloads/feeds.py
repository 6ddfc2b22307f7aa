"""Hosts drive operations through the wire format, and send earlier inputs again in any order."""

from collections.abc import Sequence
from random import Random
from typing import Any

from attrs import frozen

from onceward.model.promises.ledger import Access
from onceward.tooling.simulation.drawing import Chances, Theme, draw_setting
from onceward.tooling.simulation.episode import Episode, Kind, Point
from onceward.tooling.simulation.inside import feeds
from onceward.tooling.simulation.values import Values
from onceward.tooling.simulation.workloads.base import Workload, has_raised
from onceward.tooling.simulation.world import Actor, Do, World

Json = dict[str, Any]
_THEMES = (
    Theme(faults=(("kill", "written"),), hard_case="FEED-1"),
    Theme(faults=(("write-unknown", "written"),)),
    Theme(features=("workflow", "sqlite", "file")),
)
_WEIGHTS: dict[Kind, int] = {"kill": 4, "power-cut": 2, "write-unknown": 3, "store-busy": 1, "reopen": 3}


@frozen
class FeedScript(Episode):
    inputs: int = 0
    checkpoint_every: int = 3
    text: str = ""
    is_a_workflow: bool = False  # A chain of nodes, and not an agent.


def _draw_script(random: Random, values: Values, theme: Theme) -> FeedScript:
    inputs = random.randint(12, 20)
    reach: dict[Point, int] = dict.fromkeys(("writing", "written", "read", "disk", "ended"), inputs)
    setting = draw_setting(random, theme, Chances(_WEIGHTS, reach, (), 4))
    text = "x" * values.padding() + values.text()
    every, is_a_workflow = random.choice((2, 3, 5, 9)), "workflow" in theme.features
    return FeedScript(
        **setting, inputs=inputs, checkpoint_every=every, text=text, is_a_workflow=is_a_workflow
    )


def _attempt(launch: Json) -> Json:
    return {it: launch[it] for it in ("task_id", "attempt_id")}


class Feeds(Workload):
    name, layer, script_type, themes, cycles = "feeds", "driver", FeedScript, _THEMES, 2
    draw = staticmethod(_draw_script)

    def __init__(self, world: World):
        super().__init__(world)
        assert isinstance(world.episode, FeedScript)
        self._script = world.episode
        self._sent: list[Json] = []
        self._on_duty = ""

    def actors(self) -> Sequence[Actor]:
        return [self._host()]

    def _host(self) -> Actor:
        pending: list[Json] = []
        while len(self._sent) < self._script.inputs:
            number = len(self._sent)
            if self._script.is_a_workflow:  # In turns of three, so that each host misses a whole node.
                self._on_duty = f"host {1 + number // 3 % 2}"
            envelope: Json = {"operation_id": "op", "input_id": f"i{number}", "observed_at_ms": str(number)}
            answer = yield from self._send(envelope := envelope | {"input": self._next_input(pending)})
            if not answer or "planned_step" not in answer:
                return
            self._sent.append(envelope)
            pending += answer["planned_step"]["disposition"].get("effects", ())
            if self.random.random() < 0.4:
                yield from self._send_again(self.random.randint(1, 4))

    def _send_again(self, count: int) -> Actor:
        """Neighbours, forwards or backwards, since what one replay leaves behind is used for the next."""
        first = self.random.randrange(len(self._sent))
        for envelope in self._sent[first :: self.random.choice((1, -1, -1))][:count]:
            yield from self._send(envelope)
        yield from self._send(self._sent[first] | {"observed_at_ms": "1000"})

    def look_back(self) -> Actor:
        for envelope in reversed(self._sent):
            yield from self._send(envelope, "auditor")

    def _send(self, envelope: Json, who: str = "") -> Actor:
        who = who or self._on_duty or self.random.choice(("host 1", "host 1", "host 2"))
        for pause in self.persisting(who):
            yield pause
            job = yield Do(who, f"feed {envelope['input_id']}", None, feeds.answer, (envelope,))
            if not has_raised(job):
                self.ledger.accesses.append(
                    Access(job, "feed", envelope["input_id"], [envelope], True, job.result)
                )
                return job.result
        return None

    def _next_input(self, pending: list[Json]) -> Json:
        number, text = len(self._sent), f"{self._script.text}{len(self._sent)}"
        if number == 0:
            kinds = ["call_provider", "execute_tools", "load_payload", "spawn_tasks", "preempt_tasks"]
            config: Json = {"host_effect_support": {"supported": kinds}}
            config["recovery_policy"] = {"tail_bounds": {"soft_records": str(self._script.checkpoint_every)}}
            config["feature_policy"] = {"stable_core_tool_ids": ["look"]}
            return {"kind": "configure_operation", "config": config | {"tool_catalog": [{"name": "look"}]}}
        if number == 1:
            return {"kind": "start_operation", "entry": self._entry(text), "initial_context": {}}
        if not pending or self.random.random() < 0.2:
            return {"kind": "host_control", "command": {"kind": "update_deadline"}}
        if "task_id" in (published := pending.pop()):
            event = {"kind": "child_completed", **_attempt(published), "result": {}}
            return {"kind": "deliver_external_event", "event": event}
        pending += published["effect"].get("tasks", ())
        outcome = {"status": "succeeded", "result": self._result(published["effect"], text)}
        return {"kind": "resolve_effect", "effect_id": published["effect_id"], "outcome": outcome}

    def _entry(self, text: str) -> Json:
        if not self._script.is_a_workflow:
            return {"kind": "agent", "task": {"goal": text}}
        nodes = [
            {"node_id": f"n{it}", "task": {"goal": text}, "depends_on": [f"n{it - 1}"] * bool(it)}
            for it in range(self._script.inputs)
        ]
        return {"kind": "workflow", "spec": {"nodes": nodes}}

    def _result(self, effect: Json, text: str) -> Json:
        if effect["kind"] == "spawn_tasks":
            started = [_attempt(it) | {"outcome": {"status": "started"}} for it in effect["tasks"]]
            return {"kind": "tasks_spawned", "attempts": started}
        if effect["kind"] == "execute_tools":
            result = {"output": text, "disposition": "recoverable"}
            return {"kind": "tools", "results": [{"kind": "inline", "call_id": "c", "result": result}]}
        was_cut = "max_tokens" in repr([it for it in self._sent if "effect_id" in it["input"]][-1:])
        message: Json = {"role": "assistant", "content": text}
        if was_cut or self.random.random() < 0.6:
            calls = [{"call_id": "c", "name": "look", "arguments": {"at": text}}]
            return {
                "kind": "provider",
                "outcome": {"kind": "completed", "message": message | {"tool_calls": calls}},
            }
        return {
            "kind": "provider",
            "outcome": {"kind": "completed", "message": message, "stop_reason": "max_tokens"},
        }

    def describe(self, result: Any) -> str:
        return (
            str(result.get("fault", result).get("code", result["status"])) if isinstance(result, dict) else ""
        )
