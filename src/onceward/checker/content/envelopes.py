"""The content model's actions as the JSON that a host would send."""

import json
from collections.abc import Mapping
from hashlib import sha256
from typing import Any, get_args

from onceward.checker.plain import to_plain
from onceward.model.content import actions as a
from onceward.model.content import calls, requests
from onceward.model.content.machine import FAILURE
from onceward.model.content.patches import QUOTAS
from onceward.model.content.signals import payload_of
from onceward.model.content.state import OPERATION, Run, Settings, Shape
from onceward.model.content.workflow import attempt
from onceward.model.driver.actions import Kind

Json = dict[str, Any]
RECOVERY = ("provider_recovery_attempts", "output_recovery_attempts")


def digest_of(text: str | bytes) -> str:
    return f"sha256:{sha256(text.encode() if isinstance(text, str) else text).hexdigest()}"


def sealed(number: int, payload: Json, operation: str = OPERATION) -> bytes:
    fields = {"operation_id": operation, "input_id": f"input-{number}", "observed_at_ms": "0"}
    return json.dumps({**fields, "input": payload}, ensure_ascii=False).encode()


def configure(settings: Settings) -> Json:
    supported = [kind for kind in get_args(Kind) if settings.archives or kind != "archive_page_out"]
    fuse = {"deny_after": settings.deny_repeats, "terminate_after": 1000}
    access = {"binding_id": "binding", "capabilities": dict.fromkeys(settings.rights or (), True)}
    contract = {"contract_id": "contract", "phases": [{"phase_id": it} for it in settings.phases]}
    unused = {"contract_id": "unused", "phases": [{"phase_id": "never"}]}
    config = {
        "host_effect_support": {"supported": supported},
        "execution_policy": {
            "max_turns": settings.max_turns,
            "max_total_tokens": str(settings.max_tokens),
            "max_context_tokens": settings.window,
            "criteria_gate_enabled": settings.criteria_gate,
            "repeat_fuse": fuse if settings.deny_repeats else {"enabled": False},
        },
        "governance_policy": to_plain(settings.policy),
        "resource_quota": {name: getattr(settings, name) for name in QUOTAS},
        "recovery_policy": {name: getattr(settings, name) for name in RECOVERY},
        "payload_policy": {
            "inline_threshold_bytes": settings.inline_bytes,
            "preview_bytes": settings.preview_bytes,
        },
        "feature_policy": {
            "memory_enabled": settings.memory_tool,
            "plan_tool_enabled": settings.plan_tool,
            "stable_core_tool_ids": settings.core,
        },
        "memory_access": None if settings.rights is None else access,
        "memory_policy": {"retrieval_top_k": settings.top_k},
        "signal_policy": {"queue_max": settings.queue_max},
        "tool_catalog": [
            {**to_plain(it), "parameters": json.loads(str(it.parameters))} for it in settings.catalog
        ],
        "skill_catalog": to_plain(settings.skills),
        "verification_contracts": [unused, contract] if settings.phases else [],
    }
    return {"kind": "configure_operation", "config": config}


def payload(run: Run, action: Any, bodies: Mapping[str, str]) -> Json:
    """`bodies` are those that the host holds, by handle."""
    if kind := a.kind_answered(action):
        (published,) = (it for it in run.pending if it.effect.kind == kind)
        outcome: Json = {"status": "failed", "failure": {"kind": FAILURE}}
        if isinstance(action, a.Failed):
            outcome["failure"]["message"] = action.message
        else:
            outcome = {"status": "succeeded", "result": _result(run, published.effect, action, bodies)}
        return {"kind": "resolve_effect", "effect_id": published.effect_id, "outcome": outcome}
    match action:
        case a.Start():
            context = {"messages": to_plain(action.messages), "knowledge": to_plain(action.knowledge)}
            agent = {"kind": "agent", "task": to_plain(action.task), "run_spec": to_plain(action.run_spec)}
            entry = agent if action.task else {"kind": "workflow", "spec": {"nodes": to_plain(action.nodes)}}
            return {"kind": "start_operation", "entry": entry, "initial_context": context}
        case a.ChildDone():
            return {"kind": "deliver_external_event", "event": _completion(run, action)}
        case a.Signal():
            return {"kind": "deliver_external_event", "event": _delivery(action)}
    return {"kind": "host_control", "command": _command(run, action)}


def _result(run: Run, effect: Shape, action: Any, bodies: Mapping[str, str]) -> Json:
    match action:
        case a.Reply():
            made = map(requests.on_the_wire, requests.addressed(run, action.calls))
            message = {"role": "assistant", "content": action.content, "tokens": action.tokens}
            tool_calls = [{**call, "arguments": json.loads(call.arguments)} for call in made]
            stop = "max_tokens" if action.truncated else "end_turn"
            reply = {
                "kind": "completed",
                "message": {**message, "tool_calls": tool_calls},
                "stop_reason": stop,
            }
            return {"kind": "provider", "outcome": reply}
        case a.Overflow():
            return {"kind": "provider", "outcome": {"kind": "context_overflow"}}
        case a.Approve():
            approved = [it.call_id for it in effect.requests if it.tool_name in action.tools]
            return {"kind": "approval", "approved_call_ids": approved}
        case a.Results():
            return {"kind": "tools", "results": [_tool_result(*it) for it in calls.answered(effect, action)]}
        case a.Recalled():
            recalls = [{"record_ref": "record", **to_plain(it)} for it in action.memories]
            return {"kind": "memory_queried", "recalls": recalls}
        case a.Remembered():
            receipt = {"binding_id": "binding", "record_ref": "record", "digest": digest_of("")}
            return {"kind": "memory_persisted", "receipt": receipt}
        case a.Judged():
            verdict = {**to_plain(action), "phase_id": effect.request.phase_id, "passed": action.passed}
            return {"kind": "milestone_evaluated", "result": verdict}
        case a.Launched():
            return {"kind": "tasks_spawned", "attempts": [_launch(it, action) for it in effect.tasks]}
        case a.Preempted():
            stopped = [{**it, "outcome": {"status": "preempted"}} for it in effect.attempts]
            return {"kind": "tasks_preempted", "attempts": stopped}
    return _storage_result(effect.handle_id, bodies[effect.handle_id], action)


def _storage_result(handle_id: str, body: str, action: a.Archived | a.Loaded) -> Json:
    """A wrong `body` is another text that agrees with the digest and size that it comes with."""
    body += "!" * (action.wrong == "body")
    fields = {"handle_id": handle_id, "content": body, **_measures(body)}
    lies = {"handle_id": "other", "content": body.swapcase(), **_measures(body + "!")}
    fields |= {name: lies[name] for name in lies if name == action.wrong}
    if isinstance(action, a.Loaded):
        return {"kind": "payload_loaded", "handle_id": fields.pop("handle_id"), "payload": fields}
    del fields["content"]
    return {"kind": "page_out_archived", "receipt": {**fields, "payload_ref": f"blob of {handle_id}"}}


def _measures(body: str) -> Json:
    return {"digest": digest_of(body), "original_size": str(len(body.encode()))}


def _tool_result(call_id: str, result: a.Result) -> Json:
    common = {"disposition": "recoverable", "is_error": result.is_error}
    if result.preview is None:
        output = {"output": result.text, "tokens": result.tokens, **common}
        return {"kind": "inline", "call_id": call_id, "result": output}
    body = {"payload_ref": f"blob of {call_id}", "preview": result.preview, **_measures(result.text)}
    return {
        "kind": "external",
        "call_id": call_id,
        **body,
        "digest": result.digest or body["digest"],
        **common,
    }


def _launch(task: Shape, report: a.Launched) -> Json:
    failed = {"status": "failed", "failure": {"kind": FAILURE}}
    outcome = failed if task.node_id in report.failed else {"status": "started"}
    return {"task_id": task.task_id, "attempt_id": task.attempt_id, "outcome": outcome}


def _completion(run: Run, done: a.ChildDone) -> Json:
    result = {"status": done.status, "output" if done.status == "completed" else "error": done.text}
    asked = [_request(call) for call in requests.addressed(run, done.requests)]
    return {
        "kind": "child_completed",
        **attempt(run.live[done.place]),
        "result": result,
        "parent_requests": asked,
    }


def _request(call: a.Call) -> Json:
    bodies: dict[str, Json] = {
        "start_workflow": {"spec": {"nodes": to_plain(call.nodes)}},
        "submit_workflow_nodes": {"nodes": to_plain(call.nodes)},
        "skill": {"name": call.text, "lease_turns": call.count},
        "update_plan": {"update": to_plain(call.notes)},
        "memory": {"query": {"text": call.text, "kinds": requests.kinds(call), "limit": call.count}},
        "remember": {"proposal": {"name": "note", "kind": requests.KINDS[0], "content": call.text}},
        "read_result": {"handle_id": call.text},
    }
    return {"kind": requests.AS_A_CHILD[call.name], **bodies[call.name]}


def _delivery(sent: a.Signal) -> Json:
    signal = {
        "signal_id": sent.signal_id,
        "urgency": sent.urgency,
        "payload": payload_of(sent),
        "dedupe_key": sent.dedupe_key,
        "target": {"kind": "task", "task_id": sent.target} if sent.target else {"kind": "operation"},
    }
    return {"kind": "deliver_signal", "delivery_id": "delivery", "attempt": sent.attempt, "signal": signal}


def _command(run: Run, action: Any) -> Json:
    match action:
        case a.Cancel():
            return {"kind": "cancel", "reason": action.reason}
        case a.Seed():
            return {"kind": "seed_knowledge", **to_plain(action)}
        case a.Revise():
            return {"kind": "apply_knowledge_mutation", "mutation": to_plain(action)}
        case a.Mount():
            return {"kind": "apply_capability_patch", "patch": to_plain(action)}
        case a.Annotate():
            return {"kind": "update_task", "update": to_plain(action.notes)}
        case a.Switch():
            skills = [{"name": name} for name in action.activate]
            return {"kind": "apply_skill_activation", "activate": skills, "deactivate": action.deactivate}
        case a.Patch():
            revision = str(run.revision + action.stale)
            return {"kind": "apply_policy_patch", "expected_revision": revision, "patch": _patch(action)}
    return {"kind": "force_compact"}


def _patch(change: a.Patch) -> Json:
    if change.limit == "policy":
        return {"kind": "replace_governance_policy", "policy": to_plain(change.policy)}
    if change.limit in QUOTAS:
        return {"kind": "tighten_resource_quota", change.limit: change.value}
    if change.limit == "queue_max":
        return {"kind": "replace_signal_policy", "policy": {"queue_max": change.value}}
    value: object = {} if change.limit == "tail_bounds" else change.value
    return {"kind": "replace_recovery_policy", "policy": {change.limit: value}}
