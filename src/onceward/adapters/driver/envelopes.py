"""The model's inputs as the JSON that a host would send."""

from collections.abc import Sequence
from functools import lru_cache
from hashlib import sha256
from typing import Any, NamedTuple, get_args

import msgspec

from onceward.model.driver import actions as a
from onceward.model.driver.state import NO_LIMIT, Config

Json = dict[str, Any]

OPERATION = "op"
TOOL_NAMES: dict[a.Tool, str] = {
    "allowed": "search",
    "long": "search",
    "alike": "search",
    "asked": "pay_refund",
    "garbled": "pay_refund",
    "twin": "pay_refund",
    "vetoed": "wipe",
    "hidden": "secret",
    "plan": "update_plan",
    "once": "update_plan",
    "recall": "memory",
    "nest": "start_workflow",
    "append": "submit_workflow_nodes",
    "read": "read_result",
}
_CATALOG = ("search", "pay_refund", "wipe", "start_workflow", "submit_workflow_nodes")
BODY = "a result too large to keep inline " * 4
LONG = "x" * 5000
STRANGER = "stranger"
ARCHIVE = "archive"  # Where the host keeps what was paged out.


def _digest(text: str) -> str:
    return f"sha256:{sha256(text.encode()).hexdigest()}"


def effect_id(effect: a.EffectId) -> str:
    return f"{OPERATION}:step:{effect[0]}:effect:{effect[1]}"


class Asked(NamedTuple):
    """What an effect names, for its result to name in turn."""

    kind: str = ""
    requests: tuple[str, ...] = ()
    calls: tuple[str, ...] = ()
    tasks: tuple[str, ...] = ()
    attempts: tuple[str, ...] = ()
    phase: str = STRANGER
    handle: str = STRANGER
    archive: tuple[str, str] | None = None  # Its digest and size.


def asked_by(body: Any) -> Asked:
    """It takes the kernel's own values and decoded JSON alike."""
    match body.kind:
        case "request_approval":
            return Asked(body.kind, requests=tuple(it.call_id for it in body.requests))
        case "execute_tools":
            return Asked(body.kind, calls=tuple(it.call_id for it in body.calls))
        case "spawn_tasks":
            return Asked(body.kind, tasks=tuple(it.task_id for it in body.tasks))
        case "preempt_tasks":
            return Asked(body.kind, attempts=tuple(it.task_id for it in body.attempts))
        case "evaluate_milestone":
            return Asked(body.kind, phase=body.request.phase_id)
        case "archive_page_out":
            return Asked(
                body.kind, handle=body.handle_id, archive=(body.payload.digest, body.payload.original_size)
            )
        case "load_payload":
            return Asked(body.kind, handle=body.handle_id)
    return Asked(body.kind)


@lru_cache(4096)  # Many states are sent the same one.
def envelope(config: Config, sent: a.Input, asked: Asked, unread: str) -> bytes:
    """`asked` is of the effect that it resolves, and `unread` the call whose result a `read` asks for."""
    payload = _payload(config, sent, asked, unread)
    fields = {
        "operation_id": STRANGER if sent.flaw == "foreign" else OPERATION,
        "input_id": f"input-{sent.id}",
        "observed_at_ms": str(sent.at),
        "input": {**payload, STRANGER: 1} if sent.flaw == "malformed" else payload,
    }
    return msgspec.json.encode(fields)


def _payload(config: Config, sent: a.Input, asked: Asked, unread: str) -> Json:
    match sent:
        case a.Configure():
            chosen = config if sent.valid else config._replace(max_turns=0)
            return {"kind": "configure_operation", "config": _config(chosen)}
        case a.Start():
            return {"kind": "start_operation", "entry": _entry(config, sent), "initial_context": {}}
        case a.Resolution(effect=(_, _) as effect):
            outcome = _outcome(sent, asked, unread)
            return {"kind": "resolve_effect", "effect_id": effect_id(effect), "outcome": outcome}
        case a.ChildDone():
            return {"kind": "deliver_external_event", "event": _child_completed(sent)}
        case a.Signal():
            signal = {"signal_id": "signal", "urgency": sent.urgency}
            event = {"kind": "deliver_signal", "delivery_id": "delivery", "attempt": 1, "signal": signal}
            return {"kind": "deliver_external_event", "event": event}
    return {"kind": "host_control", "command": _command(sent)}


def _config(config: Config) -> Json:
    quota = {
        "max_concurrent_subagents": config.max_live,
        "max_total_subagents": config.max_launches,
        "max_workflow_nodes": config.max_nodes,
    }
    phases = [{"phase_id": f"phase-{number}"} for number in range(config.milestones)]
    return {
        "host_effect_support": {"supported": [k for k in get_args(a.Kind) if k not in config.unsupported]},
        "execution_policy": {
            "max_turns": config.max_turns,
            "max_total_tokens": str(config.max_tokens),
            "max_wall_ms": None if config.max_wall is None else str(config.max_wall),
            "repeat_fuse": {"deny_after": config.deny_repeats, "terminate_after": config.stop_repeats},
        },
        "governance_policy": {
            "rules": [
                {"tool_pattern": "pay_*", "action": "ask_user"},
                {"tool_pattern": "*", "action": "allow"},
            ],
            "default_action": "deny",
            "vetoed_tools": ["wipe"],
        },
        "resource_quota": {name: limit for name, limit in quota.items() if limit != NO_LIMIT},
        "recovery_policy": {
            "provider_recovery_attempts": config.overflow_retries,
            "output_recovery_attempts": config.truncation_retries,
            "tail_bounds": {
                "soft_records": str(min(config.max_tail, 4)),
                "hard_records": str(config.max_tail),
            },
        },
        "payload_policy": {"inline_threshold_bytes": 64, "preview_bytes": 16},
        "feature_policy": {
            "memory_enabled": True,
            "plan_tool_enabled": True,
            "stable_core_tool_ids": _CATALOG,
        },
        "memory_access": {"binding_id": "memory", "capabilities": {"read": True, "write": True}},
        "tool_catalog": [{"name": name} for name in (*_CATALOG, "secret")],
        "verification_contracts": [{"contract_id": "contract", "phases": phases}] if phases else [],
    }


def _nodes(graph: a.Graph, batch: str) -> list[Json]:
    return [
        {"node_id": f"{batch}.{n}", "task": {"goal": "work"}, "depends_on": [f"{batch}.{m}" for m in needs]}
        for n, needs in enumerate(graph)
    ]


def _entry(config: Config, start: a.Start) -> Json:
    if start.root == "workflow":
        return {"kind": "workflow", "spec": {"nodes": _nodes(start.nodes, "root")}}
    return {
        "kind": "agent",
        "task": {"goal": "work", "criteria": ["it works"] if config.criteria else []},
        "run_spec": {"goal": "work", "verification_contract_id": "contract" if config.milestones else None},
    }


def _outcome(sent: a.Resolution, asked: Asked, unread: str) -> Json:
    if isinstance(sent, a.Failed):
        return {"status": "failed", "failure": {"kind": sent.cause, "retryable": sent.retryable}}
    return {"status": "succeeded", "result": _result(sent, asked, unread)}


def _result(sent: a.Resolution, asked: Asked, unread: str) -> Json:
    """`asked` is empty or of another kind when the result is aimed at the wrong effect."""

    def named(names: Sequence[str]) -> Sequence[str]:
        return names if sent.echoes else [*names, STRANGER]

    match sent:
        case a.Reply():
            return {"kind": "provider", "outcome": _reply(sent, unread)}
        case a.Overflow():
            return {"kind": "provider", "outcome": {"kind": "context_overflow"}}
        case a.Approval():
            requests = named(asked.requests)
            approved = [call for call in requests if call.endswith((STRANGER, *sent.approved))]
            denied = [call for call in requests if call.endswith(sent.denied)]
            return {"kind": "approval", "approved_call_ids": approved, "denied_call_ids": denied}
        case a.ToolResults():
            calls = enumerate(named(asked.calls))
            return {"kind": "tools", "results": [_tool_result(sent, call, n == 0) for n, call in calls]}
        case a.Launched():
            return {
                "kind": "tasks_spawned",
                "attempts": [_launch(sent, t) for t in named(asked.tasks)],
            }
        case a.Verdict():
            phase = asked.phase if sent.echoes else STRANGER
            return {"kind": "milestone_evaluated", "result": {"phase_id": phase, "passed": sent.passed}}
        case a.Succeeded(kind="preempt_tasks"):
            stopped = [{**_attempt(t), "outcome": {"status": "preempted"}} for t in named(asked.attempts)]
            return {"kind": "tasks_preempted", "attempts": stopped}
    return _storage_result(sent, asked)


def _storage_result(sent: a.Resolution, asked: Asked) -> Json:
    match a.kind_answered(sent):
        case "query_memory":
            return {"kind": "memory_queried", "recalls": []}
        case "persist_memory":
            receipt = {"binding_id": "memory", "record_ref": "record", "digest": _digest("note")}
            return {"kind": "memory_persisted", "receipt": receipt}
        case "load_payload":
            content = BODY if sent.echoes else BODY.upper()  # It claims the right digest all the same.
            loaded = {"content": content, "digest": _digest(BODY), "original_size": str(len(BODY))}
            return {"kind": "payload_loaded", "handle_id": asked.handle, "payload": loaded}
    digest, size = asked.archive or (_digest(STRANGER), "0")
    digest = digest if sent.echoes else _digest(STRANGER)
    receipt = {"handle_id": asked.handle, "payload_ref": ARCHIVE, "digest": digest, "original_size": size}
    return {"kind": "page_out_archived", "receipt": receipt}


def _reply(reply: a.Reply, unread: str) -> Json:
    """A call's id ends in the model's name for its tool, which is how it is read back."""
    turn = str(reply.effect and reply.effect[0])
    arguments: dict[a.Tool, object] = {
        "long": {"query": LONG + "a"},
        "alike": {"query": LONG + "b"},
        "garbled": '{"cents": 9',
        "plan": {"progress": "some"},
        "once": {"progress": "some"},
        "recall": {"query": "facts"},
        "read": {"call_id": unread},
        "nest": {"nodes": _nodes(reply.nodes, f"nest-{turn}")},
        "append": {"nodes": _nodes(reply.nodes, f"append-{turn}")},
    }
    ids = {"twin": f"{turn}:{reply.calls[0]}", "once": "0:once"} if reply.calls else {}
    calls = [
        {
            "call_id": ids.get(tool, f"{turn}:{tool}"),
            "name": TOOL_NAMES[tool],
            "arguments": arguments.get(tool, {}),
        }
        for tool in reply.calls
    ]
    message = {"role": "assistant", "content": "reply", "tokens": reply.tokens, "tool_calls": calls}
    return {"kind": "completed", "message": message, "stop_reason": "max_tokens" if reply.truncated else None}


def _tool_result(sent: a.ToolResults, call: str, first: bool) -> Json:
    if sent.external and first:
        body = {"payload_ref": "blob", "digest": _digest(BODY), "original_size": str(len(BODY))}
        return {
            "kind": "external",
            "call_id": call,
            "preview": "a result",
            "disposition": "recoverable",
            **body,
        }
    result = {"output": "result", "disposition": "recoverable", "tokens": sent.tokens if first else 0}
    return {"kind": "inline", "call_id": call, "result": result}


def _attempt(task: str, number: int = 1) -> Json:
    return {"task_id": task, "attempt_id": f"{task}:attempt:{number}"}


def _launch(sent: a.Launched, task: str) -> Json:
    failed = task in (f"wf-node{number}" for number in sent.failed)
    outcome = {"status": "failed", "failure": {"kind": "unknown"}} if failed else {"status": "started"}
    return {**_attempt(task), "outcome": outcome}


def _child_completed(child: a.ChildDone) -> Json:
    requests = {
        "append": {"kind": "append_workflow_nodes", "nodes": _nodes(((),), f"child-{child.node}")},
        "recall": {"kind": "request_memory_query", "query": {}},
        "remember": {
            "kind": "request_memory_write",
            "proposal": {"name": "note", "kind": "project", "content": "note"},
        },
    }
    return {
        "kind": "child_completed",
        **_attempt(f"wf-node{child.node}", child.attempt),
        "result": {"status": child.status},
        "parent_requests": [requests[child.request]] if child.request else [],
    }


def _command(sent: a.Input) -> Json:
    match sent:
        case a.Cancel():
            return {"kind": "cancel", "reason": sent.reason}
        case a.SetDeadline():
            return {
                "kind": "update_deadline",
                "deadline_ms": None if sent.deadline is None else str(sent.deadline),
            }
        case a.PatchPolicy():
            patch = {"kind": "replace_governance_policy", "policy": {"default_action": sent.verdict}}
            return {"kind": "apply_policy_patch", "expected_revision": str(sent.revision), "patch": patch}
    return {"kind": "force_compact"}
