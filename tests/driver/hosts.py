"""A seeded host that mostly answers what it is asked, and sometimes misbehaves."""

from random import Random

from driver import envelopes as wire

ACTIONS = ["allow", "deny", "ask_user"]
PATTERNS = ["*", "de*", "*ch", "search", "*e*", "*", "fetch"]


class RandomHost:
    """It knows only what the wire has told it."""

    def __init__(self, seed: int, **execution_policy):
        self.random = Random(seed)
        self.execution_policy = execution_policy
        self.sent: list[dict] = []
        self.pending: dict[str, dict] = {}
        self.children: list[str] = []
        self.handles: list[str] = []
        self.steps = self.clock = self.names = self.revision = 0
        self.started = self.ended = False
        self.favourite = self.pick("search", "deploy", "start_workflow", "memory", "read_result", "repeat")
        self.overflow_rate = self.pick(0.02, 0.02, 0.25)

    def pick(self, *options):
        return self.random.choice(options)

    def chance(self, probability: float) -> bool:
        return self.random.random() < probability

    def name(self, prefix: str) -> str:
        self.names += 1
        return f"{prefix}{self.names}"

    def next_envelope(self) -> dict:
        self.clock += self.pick(0, 5, 10)
        envelope = {
            "operation_id": "op",
            "input_id": self.name("in"),
            "observed_at_ms": str(self.clock + 100),
        }
        if self.sent and self.chance(0.08):
            earlier = self.random.choice(self.sent)
            return earlier | self.pick({}, envelope, {"observed_at_ms": "7"}, {"input_id": "late"}, {"x": 1})
        envelope["input"] = self.next_input()
        self.sent.append(envelope)
        return envelope | {"operation_id": "other"} if self.steps and self.chance(0.005) else envelope

    def observe(self, envelope: dict, line: dict) -> None:
        if line["status"] != "committed":
            return
        payload, step = envelope["input"], line["planned_step"]
        self.steps += 1
        self.started, self.ended = "root_kind" in step, "terminal" in step["disposition"]
        self.revision += "expected_revision" in payload.get("command", {})
        self.pending.pop(payload.get("effect_id"), None)
        self.children = [task for task in self.children if task != payload.get("event", {}).get("task_id")]
        if step.get("focus", {}).get("kind") != "workflow_controller":
            self.children = self.children[:1] if self.chance(0.2) else []
        for published in step["disposition"].get("effects", []):
            self.pending[published["effect_id"]] = published["effect"]
            self.children += [launch["task_id"] for launch in published["effect"].get("tasks", [])]

    def next_input(self) -> dict:
        if not self.steps:
            return self.configuration()
        if not self.started and self.chance(0.9):
            return self.start()
        if self.children and self.chance(0.12 if self.pending else 0.85):
            return self.completion()
        if self.pending and self.chance(0.85):
            effect_id, effect = self.random.choice(list(self.pending.items()))
            if self.chance(0.02 if effect["kind"] == "call_provider" else 0.12):
                return wire.fail(effect_id, self.pick("unknown", "protocol_error"))
            return wire.succeed(effect_id, wire.tools() if self.chance(0.01) else self.result(effect))
        return self.signal() if self.chance(0.6) else self.command()

    def configuration(self) -> dict:
        limits = self.pick(
            {}, {}, {"max_turns": self.pick(0, 1, 3)}, {"max_total_tokens": "25"}, {"max_wall_ms": "60"},
            {"repeat_fuse": {"deny_after": 2, "terminate_after": 4}}, {"criteria_gate_enabled": False},
        )  # fmt: skip
        quota = self.pick(
            {}, {}, {"max_concurrent_subagents": self.pick(1, 2)}, {"max_workflow_nodes": 4},
            {"max_concurrent_subagents": 2, "max_total_subagents": 3},
        )  # fmt: skip
        missing = self.pick(*[None] * 8, "archive_page_out", self.pick(*wire.EFFECT_KINDS))
        return wire.configure(
            host_effect_support={"supported": [kind for kind in wire.EFFECT_KINDS if kind != missing]},
            execution_policy=limits | self.execution_policy,
            resource_quota=quota,
            governance_policy=self.pick({}, self.governance()),
            recovery_policy=self.recovery(),
            payload_policy={"inline_threshold_bytes": 64, "preview_bytes": 8},
            signal_policy={"queue_max": self.pick(1, 64)},
            memory_access={
                "binding_id": "m",
                "capabilities": {"read": self.chance(0.9), "write": self.chance(0.8)},
            },
            verification_contracts=[{"contract_id": "v", "phases": [{"phase_id": "p0"}, {"phase_id": "p1"}]}],
        )

    def governance(self) -> dict:
        rules = [
            {"tool_pattern": self.pick(*PATTERNS), "action": self.pick(*ACTIONS)}
            for _ in range(self.pick(1, 2))
        ]
        return {
            "default_action": self.pick(*ACTIONS),
            "rules": rules,
            "vetoed_tools": self.pick([], ["fetch"]),
        }

    def recovery(self) -> dict:
        return {self.pick("provider_recovery_attempts", "output_recovery_attempts"): self.pick(0, 1, 2, 2)}

    def start(self) -> dict:
        if self.chance(0.25):
            return wire.start_workflow(self.graph())
        run_spec = self.pick(
            {}, {}, {"exposure_baseline": ["hidden"]}, {"verification_contract_id": self.pick(*"vvvx")}
        )
        return wire.start_agent(wire.chat(self.pick(0, 0, 3, 8)), self.pick([], ["works"]), **run_spec)

    def graph(self) -> list[dict]:
        names = [self.name("n") for _ in range(self.pick(0, 1, 2, 2, 3, 3, 4, 5, 7, 9))]
        graph = [
            wire.node(name, *(n for n in names[:at] if self.chance(0.3))) for at, name in enumerate(names)
        ]
        if graph and self.chance(0.06):
            graph.append(self.pick(graph[0], wire.node("loop", "loop"), wire.node("orphan", "absent")))
        return graph[::-1] if self.chance(0.02) else graph

    def result(self, effect: dict) -> dict:
        match effect["kind"]:
            case "call_provider":
                return wire.OVERFLOW if self.chance(self.overflow_rate) else self.reply()
            case "execute_tools":
                return wire.tools(
                    *(self.tool_result(call["call_id"]) for call in effect["calls"] if self.chance(0.97))
                )
            case "request_approval":
                approved = [request["call_id"] for request in effect["requests"] if self.chance(0.6)]
                return {"kind": "approval", "approved_call_ids": approved}
            case "spawn_tasks":
                outcomes = [
                    *[{"status": "started"}] * 7,
                    {"status": "failed", "failure": {"kind": "unknown"}},
                ]
                reports = [
                    wire.attempt(task["task_id"], outcome=self.pick(*outcomes)) for task in effect["tasks"]
                ]
                return {"kind": "tasks_spawned", "attempts": reports}
            case "preempt_tasks":
                reports = [attempt | {"outcome": {"status": "preempted"}} for attempt in effect["attempts"]]
                return {"kind": "tasks_preempted", "attempts": reports}
            case "persist_memory":
                return {
                    "kind": "memory_persisted",
                    "receipt": {"binding_id": "m", "record_ref": "r", "digest": "d"},
                }
            case "query_memory":
                recall = {"record_ref": "r", "name": "n", "kind": "project", "content": "c"}
                return {"kind": "memory_queried", "recalls": [recall] * self.pick(0, 1, 2)}
            case "archive_page_out":
                return wire.receipt(effect if self.chance(0.9) else effect | {"handle_id": "other"})
            case "load_payload":
                payload = {"content": self.pick(*[wire.BODY] * 5, "y" * 70), **wire.BODY_FACTS}
                return {"kind": "payload_loaded", "handle_id": effect["handle_id"], "payload": payload}
        phase_id = effect["request"]["phase_id"] if self.chance(0.98) else "other"
        return {"kind": "milestone_evaluated", "result": {"phase_id": phase_id, "passed": self.chance(0.6)}}

    def reply(self) -> dict:
        calls = [self.call() for _ in range(self.pick(0, 1, 1, 1, 1, 1, 1, 2))]
        fields = {"stop_reason": "max_tokens"} if self.chance(0.05 if calls else 0.4) else {}
        return wire.reply(*calls, tokens=self.pick(1, 3, 6), **fields)

    def call(self) -> dict:
        name = self.pick(*wire.TOOLS, "search", "hidden", "invented", "skill", "update_plan", "memory")
        name = self.favourite if self.chance(0.75 if self.favourite == "repeat" else 0.3) else name
        call_id = self.name("c")
        if name == "read_result" and self.handles:
            return wire.call(call_id, name, call_id=self.pick(*self.handles[-2:]))
        if name in ("repeat", "read_result"):
            return wire.call(call_id, "search")
        match name:
            case "start_workflow" | "submit_workflow_nodes":
                return wire.call(call_id, name, nodes=self.graph() if self.chance(0.95) else 3)
            case "skill":
                return wire.call(call_id, name, name=self.pick("dig", "dig", "idle", "absent"))
            case "update_plan":
                return wire.call(self.pick("again", call_id, call_id), name, progress=self.pick("some", 3))
        return wire.call(call_id, name, query=self.pick("a", "b"))

    def tool_result(self, call_id: str) -> dict:
        if self.chance(0.5 if self.favourite == "read_result" else 0.05):
            self.handles.append(call_id)
            flaw = self.pick({"digest": "md5:0"}, {"original_size": "63"}, {"preview": "x" * 9})
            return wire.external(call_id, **(flaw if self.chance(0.1) else {}))
        fields = self.pick({}, {}, {"tokens": 3}, {"tokens": 1}, {"is_error": True}, {"disposition": "fatal"})
        return wire.inline(
            call_id if self.chance(0.995) else "other", "r" if self.chance(0.98) else "r" * 64, **fields
        )

    def completion(self) -> dict:
        request = self.pick(
            {"kind": "append_workflow_nodes", "nodes": self.graph()[:3]},
            {"kind": "submit_workflow", "spec": {"nodes": self.graph()[:2]}},
            {"kind": "request_memory_write", "proposal": {"name": "n", "kind": "user", "content": "c"}},
            self.pick(
                {"kind": "request_memory_query", "query": {}}, {"kind": "page_in", "handle_id": "none"}
            ),
            {"kind": "update_task", "update": {"progress": "some"}},
            {"kind": "activate_skill", "name": self.pick("dig", "absent")},
        )
        task_id = self.pick(*self.children) if self.chance(0.96) else "wf-node0"
        status = self.pick(*["completed"] * 8, "failed", "cancelled")
        return wire.child_done(task_id, *([request] if self.chance(0.2) else []), status=status)

    def signal(self) -> dict:
        target = {"kind": "task", "task_id": self.pick("root", "wf-node0", "wf-node1")}
        fields = self.pick({}, {}, {"dedupe_key": "k"}, {"target": target})
        fields = fields | {"signal_id": self.name("s")}
        return wire.signal(
            self.pick("low", "normal", "normal", "high", "critical"), int(self.chance(0.95)), **fields
        )

    def command(self) -> dict:
        patch = self.pick(
            {"kind": "replace_governance_policy", "policy": self.governance()},
            {"kind": "replace_recovery_policy", "policy": self.recovery()},
            {"kind": "replace_signal_policy", "policy": {"queue_max": self.pick(0, 2)}},
            {"kind": "tighten_resource_quota", "max_concurrent_subagents": self.pick(1, 3)},
        )
        return self.pick(
            wire.control("cancel", reason=self.pick("user", "deadline")),
            wire.control("force_compact"),
            wire.control(
                "update_deadline", **self.pick({}, {"deadline_ms": str(self.clock + self.pick(50, 130))})
            ),
            wire.control("apply_skill_activation", activate=[{"name": self.pick("dig", "idle", "absent")}]),
            wire.control("apply_skill_activation", deactivate=["dig"]),
            *[
                wire.control("apply_policy_patch", expected_revision=str(self.revision + n), patch=patch)
                for n in (0, 0, 1)
            ],
            wire.control("update_task", update={"progress": "some"}),
            wire.control("seed_knowledge", entries=[{"content": "fact", "key": self.pick("k", None)}]),
            wire.control("apply_knowledge_mutation", mutation={"remove": ["k"]}),
            wire.control("apply_capability_patch", patch={"mount": [{"kind": "tool", "id": "hidden"}]}),
        )
