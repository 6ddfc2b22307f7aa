"""Builders for wire inputs."""

from hashlib import sha256

EFFECT_KINDS = [
    *("call_provider", "execute_tools", "request_approval", "spawn_tasks", "preempt_tasks"),
    *("persist_memory", "query_memory", "archive_page_out", "load_payload", "evaluate_milestone"),
]
TOOLS = ["search", "deploy", "fetch", "start_workflow", "submit_workflow_nodes"]
BODY = "x" * 70
BODY_FACTS = {"digest": "sha256:" + sha256(BODY.encode()).hexdigest(), "original_size": str(len(BODY))}


def configure(**settings) -> dict:
    config = {
        "host_effect_support": {"supported": EFFECT_KINDS},
        "tool_catalog": [{"name": name} for name in [*TOOLS, "hidden"]],
        "skill_catalog": [{"name": "dig", "allowed_tools": ["hidden"]}, {"name": "idle"}],
        "feature_policy": {"memory_enabled": True, "plan_tool_enabled": True, "stable_core_tool_ids": TOOLS},
        "memory_access": {"binding_id": "m", "capabilities": {"read": True, "write": True}},
    }
    return {"kind": "configure_operation", "config": config | settings}


def start_agent(messages=(), criteria=(), **run_spec) -> dict:
    entry = {
        "kind": "agent",
        "task": {"goal": "g", "criteria": criteria},
        "run_spec": {"goal": "g", **run_spec},
    }
    return {"kind": "start_operation", "entry": entry, "initial_context": {"messages": messages}}


def start_workflow(graph: list[dict]) -> dict:
    return {
        "kind": "start_operation",
        "entry": {"kind": "workflow", "spec": {"nodes": graph}},
        "initial_context": {},
    }


def chat(length: int) -> list[dict]:
    return [{"role": ["user", "assistant"][n % 2], "content": f"m{n}", "tokens": 2} for n in range(length)]


def node(name: str, *needs: str) -> dict:
    return {"node_id": name, "task": {"goal": f"do {name}"}, "depends_on": list(needs)}


def call(call_id: str, name: str, /, **arguments) -> dict:
    return {"call_id": call_id, "name": name, "arguments": arguments}


def reply(*calls: dict, tokens: int = 1, **fields) -> dict:
    message = {"role": "assistant", "content": "ok", "tokens": tokens, "tool_calls": list(calls)}
    return {"kind": "provider", "outcome": {"kind": "completed", "message": message, **fields}}


OVERFLOW = {"kind": "provider", "outcome": {"kind": "context_overflow"}}


def inline(call_id: str, output: str = "r", **fields) -> dict:
    return {
        "kind": "inline",
        "call_id": call_id,
        "result": {"output": output, "disposition": "recoverable"} | fields,
    }


def external(call_id: str, **fields) -> dict:
    body = {"payload_ref": f"blob-{call_id}", "preview": "xx", "disposition": "recoverable", **BODY_FACTS}
    return {"kind": "external", "call_id": call_id} | body | fields


def tools(*results: dict) -> dict:
    return {"kind": "tools", "results": list(results)}


def attempt(task_id: str, **fields) -> dict:
    return {"task_id": task_id, "attempt_id": f"{task_id}:attempt:1", **fields}


def receipt(effect: dict) -> dict:
    echoed = {name: effect["payload"][name] for name in ("digest", "original_size")}
    return {
        "kind": "page_out_archived",
        "receipt": {"handle_id": effect["handle_id"], "payload_ref": "p", **echoed},
    }


def succeed(effect_id: str, result: dict) -> dict:
    return {
        "kind": "resolve_effect",
        "effect_id": effect_id,
        "outcome": {"status": "succeeded", "result": result},
    }


def fail(effect_id: str, kind: str = "unknown") -> dict:
    return {
        "kind": "resolve_effect",
        "effect_id": effect_id,
        "outcome": {"status": "failed", "failure": {"kind": kind}},
    }


def child_done(task_id: str, *requests: dict, **result) -> dict:
    event = attempt(task_id, kind="child_completed", result=result, parent_requests=list(requests))
    return {"kind": "deliver_external_event", "event": event}


def signal(urgency: str, attempt: int = 1, **fields) -> dict:
    body = {"signal_id": "s", "urgency": urgency, **fields}
    event = {"kind": "deliver_signal", "delivery_id": "d", "attempt": attempt, "signal": body}
    return {"kind": "deliver_external_event", "event": event}


def control(kind: str, **fields) -> dict:
    return {"kind": "host_control", "command": {"kind": kind, **fields}}
