"""One operation, driven by effect kind, for tests that tell a story."""

from driver import envelopes as wire
from driver.wire_support import project, submit
from onceward.kernel.driver import KernelTransaction


def envelope(number: int, payload: dict, operation_id: str = "op") -> dict:
    return {
        "operation_id": operation_id,
        "input_id": f"in{number}",
        "observed_at_ms": str(number),
        "input": payload,
    }


def outcome(line: dict) -> str | list[str]:
    """The fault code, the terminal's reason, or the kinds published."""
    seen = project(line)
    return (
        seen.get("fault") or (seen["terminal"] or {}).get("reason") or [kind for _, kind in seen["effects"]]
    )


class Operation:
    def __init__(self, start: dict | None = None, **settings):
        self.transaction = KernelTransaction()
        self.records: list[bytes] = []
        self.sent: list[dict] = []
        self.lines: list[dict] = []
        self.published: dict[str, dict] = {}
        assert self.send(wire.configure(**settings)) == []
        self.send(start or wire.start_agent())

    def send(self, payload: dict) -> str | list[str]:
        self.sent.append(envelope(len(self.sent), payload))
        self.lines.append(line := submit(self.transaction, self.sent[-1], self.records))
        for published in line.get("planned_step", {}).get("disposition", {}).get("effects", []):
            self.published[published["effect"]["kind"]] = published
        return outcome(line)

    def effect(self, kind: str) -> dict:
        return self.published[kind]["effect"]

    def resolving(self, kind: str, result: dict) -> dict:
        return wire.succeed(self.published[kind]["effect_id"], result)

    def resolve(self, kind: str, result: dict) -> str | list[str]:
        return self.send(self.resolving(kind, result))

    def fail(self, kind: str) -> str | list[str]:
        return self.send(wire.fail(self.published[kind]["effect_id"]))

    def reply(self, *calls: dict, **fields) -> str | list[str]:
        return self.resolve("call_provider", wire.reply(*calls, **fields))

    def turn(self, output: str = "r", **fields) -> str | list[str]:
        call_id = f"c{len(self.sent)}"
        assert self.reply(wire.call(call_id, "search", query=call_id)) == ["execute_tools"]
        return self.resolve("execute_tools", wire.tools(wire.inline(call_id, output, **fields)))

    def launched(self) -> list[str]:
        """Acknowledge the latest launches, and name their tasks."""
        task_ids = [launch["task_id"] for launch in self.effect("spawn_tasks")["tasks"]]
        reports = [wire.attempt(task_id, outcome={"status": "started"}) for task_id in task_ids]
        assert self.resolve("spawn_tasks", {"kind": "tasks_spawned", "attempts": reports}) == []
        return task_ids

    def prompt(self) -> list[dict]:
        return self.effect("call_provider")["context"]["turns"]

    def offered(self) -> list[str]:
        return [tool["name"] for tool in self.effect("call_provider").get("tools", [])]
