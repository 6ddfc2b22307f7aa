"""What the driver refuses, and what it then says. The model's refusals are bare codes.

The model has one bad configuration and one malformed envelope. Here are the many that each stands for, each
beside its neighbour just within bounds.
"""

import json
import re
from collections.abc import Iterator
from typing import Any, get_args

import msgspec
import pytest

from onceward.adapters.driver.adapter import MemoryAdapter
from onceward.adapters.driver.scopes import scope
from onceward.kernel.driver import Envelope, KernelTransaction, Rejected
from onceward.kernel.driver.wire.faults import fault as fault_of
from onceward.kernel.driver.wire.normalize import RawInput
from onceward.model.driver import Config
from onceward.model.driver import actions as a
from onceward.model.driver.actions import Kind

Json = dict[str, Any]
Case = tuple[str | None, RawInput]  # What the refusal must name, or None if there must be none.

EVERY_KIND = list(get_args(Kind))
TOOL = {"tool_catalog": [{"name": "t"}]}
CONTRACT = {"contract_id": "c", "phases": [{"phase_id": "p"}]}


def _at(path: str, value: object) -> Json:
    first, _, rest = path.partition(".")
    return {first: _at(rest, value) if rest else value}


def _envelope(config: Json, **fields: object) -> bytes:
    payload = {
        "kind": "configure_operation",
        "config": {"host_effect_support": {"supported": EVERY_KIND}, **config},
    }
    return json.dumps(
        {"operation_id": "op", "input_id": "i", "observed_at_ms": "0", "input": payload, **fields}
    ).encode()


def _bounds() -> Iterator[tuple[str, object, object]]:
    """A field, a value that is just acceptable, and one that is just not."""
    for path in ("max_turns", "max_context_tokens"):
        yield f"execution_policy.{path}", 1, 0
    for path in ("max_total_tokens", "max_wall_ms"):
        yield f"execution_policy.{path}", "1", "0"
    for path in ("payload_policy.preview_bytes", "memory_policy.retrieval_top_k", "signal_policy.queue_max"):
        yield path, 1, 0
    for path in ("provider_recovery_attempts", "output_recovery_attempts"):
        yield f"recovery_policy.{path}", 16, 17
    yield "payload_policy.preview_bytes", 51_200, 51_201
    fuse = "execution_policy.repeat_fuse"
    yield fuse, {"deny_after": 1, "terminate_after": 2}, {"deny_after": 0}
    yield fuse, {"deny_after": 7}, {"deny_after": 8}
    yield fuse, {"enabled": False, "deny_after": 0}, {"terminate_after": 5}
    quotas = ({"max_concurrent_subagents": it, "max_total_subagents": 2} for it in (2, 3))
    yield "resource_quota", next(quotas), next(quotas)
    for unit, usual in (("records", 2048), ("bytes", 16 * 2**20)):
        yield "recovery_policy.tail_bounds", {f"soft_{unit}": str(usual)}, {f"soft_{unit}": str(usual + 1)}
    for bound in ("records", "bytes"):
        yield f"recovery_policy.tail_bounds.hard_{bound}", str(2**30), "0"
    for catalog in ("tool_catalog", "skill_catalog"):
        yield catalog, [{"name": "a"}, {"name": "b"}], [{"name": "a"}, {"name": "a"}]
    yield "verification_contracts", [CONTRACT], [CONTRACT, CONTRACT]
    yield "tool_catalog", [{"name": "a"}], [{"name": ""}]
    yield "governance_policy.vetoed_tools", ["a"], [""]
    yield "governance_policy.rules", [], [{"tool_pattern": "", "action": "deny"}]
    yield "feature_policy.stable_core_tool_ids", [], ["absent"]
    yield "feature_policy.memory_enabled", False, True
    yield "host_effect_support.supported", ["call_provider"], ["call_provider", "call_provider"]


def _needs() -> Iterator[tuple[Json, tuple[str, ...]]]:
    """A setting, and the kinds of effect that a host must then support."""
    yield {}, ("call_provider",)
    yield TOOL, ("execute_tools", "load_payload")
    yield _at("governance_policy.default_action", "ask_user"), ("request_approval",)
    yield _at("governance_policy.rules", [{"tool_pattern": "*", "action": "ask_user"}]), ("request_approval",)
    yield _at("resource_quota.max_total_subagents", 1), ("spawn_tasks", "preempt_tasks")
    for right, kind in (("read", "query_memory"), ("write", "persist_memory")):
        yield {"memory_access": {"binding_id": "m", "capabilities": {right: True}}}, (kind,)
    enabled = {
        "memory_access": {"binding_id": "m", "capabilities": {}},
        **_at("feature_policy.memory_enabled", True),
    }
    yield enabled, ("query_memory", "persist_memory")
    yield {"verification_contracts": [CONTRACT]}, ("evaluate_milestone",)


def _configurations() -> Iterator[Case]:
    for path, good, bad in _bounds():
        yield None, _envelope(_at(path, good))
        yield path, _envelope(_at(path, bad))
    for setting, kinds in _needs():
        needed = list({"call_provider": None, **dict.fromkeys(kinds)})
        yield None, _envelope({**setting, **_at("host_effect_support.supported", needed)})
        for kind in kinds:
            lacking = _at("host_effect_support.supported", [it for it in needed if it != kind])
            yield " ".join([kind, *list(setting)[:1]]), _envelope({**setting, **lacking})
    yield None, _envelope({**TOOL, "skill_catalog": [{"name": "s", "allowed_tools": ["t"]}]})
    yield "skill 's' 'u'", _envelope({**TOOL, "skill_catalog": [{"name": "s", "allowed_tools": ["u"]}]})
    yield "'c' phases", _envelope({"verification_contracts": [{**CONTRACT, "phases": []}]})
    yield (
        "'c' 'p'",
        _envelope({"verification_contracts": [{**CONTRACT, "phases": [{"phase_id": "p"}] * 2}]}),
    )


def _with_parameters(text: str) -> bytes:
    return _envelope({"tool_catalog": [{"name": "t", "parameters": {"x": "?"}}]}).replace(
        b'"?"', text.encode()
    )


def _envelopes() -> Iterator[Case]:
    for good, bad in (("i" * 256, "i" * 257), ("é" * 128, "é" * 129), ("i", ""), ("i i", "i\n")):
        yield None, _envelope({}, input_id=good)
        yield "$.input_id", _envelope({}, input_id=bad)
        yield "$.input_id", json.dumps(json.loads(_envelope({}, input_id=bad)), ensure_ascii=False)
    for good, bad in (("é" * 128, "é" * 129), ("i", "i\x9f")):
        for call_id, place in ((good, None), (bad, "$.input.command.pending_call_ids[1]")):
            cancel = {"kind": "cancel", "reason": "user", "pending_call_ids": ["first", call_id]}
            yield place, _envelope({}, input={"kind": "host_control", "command": cancel})
    said = {"role": "tool", "content": "é" * 200, "tool_call_id": "é" * 129}
    start = {"kind": "start_operation", "entry": {"kind": "workflow", "spec": {}}}
    yield "messages[0].tool_call_id", _envelope({}, input={**start, "initial_context": {"messages": [said]}})
    yield None, _envelope({"tool_catalog": [{"name": "é" * 200}]})
    yield "control characters", _envelope({}, input_id="\t")
    yield "decimal", _envelope({}, observed_at_ms="ten")
    yield None, _envelope({}, observed_at_ms=str(2**64 - 1))
    for time in (str(2**64), "01", "-1", 1):
        yield "$.observed_at_ms", _envelope({}, observed_at_ms=time)
    yield "stranger", _envelope({"stranger": 1})
    yield "first $.input.config", _envelope({"first " + "long " * 999: 1})
    yield None, _envelope({}).ljust(16 * 2**20)
    yield str(16 * 2**20), _envelope({}).ljust(16 * 2**20 + 1)
    yield None, json.loads(_envelope({}))
    yield None, msgspec.json.decode(_envelope({}), type=Envelope)
    yield "JSON", json.loads(_with_parameters("NaN"))
    yield "field `input_id`", _envelope({}).replace(b'"input_id"', b'"input_id": "j", "input_id"')
    yield "UTF-8", _envelope({}).decode().replace('"op"', '"\ud800"')
    yield "UTF-8", _envelope({}).replace(b'"op"', b'"\xff"')
    yield None, _with_parameters('{"a": ":\\u003a", "b": "[[{{"}')
    yield "field `a`", _with_parameters('{"a": 1, "a": "\\u003a"}')
    # The envelope itself is six levels deep where the parameters are.
    yield None, _with_parameters("[" * 58 + "]" * 58)
    yield "$.input.config.tool_catalog.parameters.x", _with_parameters("[" * 59 + "]" * 59)
    yield None, _with_parameters(json.dumps(["[" * 70, {'"{': "\\"}, *[[], {}] * 70]))
    nested = '{"gone": [{"done": 1}], "a": [[], {"b": 1}, ' + '{"c": ' * 56 + "{}" + "}" * 56 + "]}"
    yield f"`$.input.config.tool_catalog.parameters.x.a{'.c' * 56}`", _with_parameters(nested)
    yield "64", "[" * 65
    yield "64", b'{"\xff": ' + b"[" * 64
    yield None, _with_parameters(json.dumps([0] * 65_536))
    yield "$.input.config.tool_catalog[0].parameters.x", _with_parameters(json.dumps([0] * 65_537))


def assert_names(message: str, words: str) -> None:
    assert not re.search(r"\bNone\b", message), "a value was missing when the message was put together"
    for word in words.split():
        whole = r"\b" * word[0].isalnum() + re.escape(word) + r"\b" * word[-1].isalnum()
        assert re.search(whole, message), f"{message!r} does not name {word}"


@pytest.mark.parametrize(
    ("code", "cases"), [("invalid_config", _configurations), ("malformed_envelope", _envelopes)]
)
def test_what_is_just_out_of_bounds_is_refused_by_name_and_its_neighbour_is_not(code, cases):
    for words, envelope in cases():
        answer = KernelTransaction().prepare(envelope)
        fault = answer.fault if isinstance(answer, Rejected) else None
        assert (fault is not None and fault.code == code) == (words is not None), repr(envelope)[-200:]
        if words is not None:
            assert_names(fault.message, words)


def test_a_message_that_quotes_a_huge_input_keeps_its_two_ends():
    whole = "<" * 300 + ">" * 300
    assert fault_of("malformed_envelope", whole).message == whole
    assert fault_of("malformed_envelope", whole.replace("<>", "<->")).message == whole.replace("<>", "<…>")


class KeepsTheFault(MemoryAdapter):
    def _refusal(self, refused):
        self.fault = getattr(refused, "fault", refused)
        return super()._refusal(refused)


AGENT, WORKFLOW = a.Start(), a.Start("workflow", ((), ()))
CALLED = (AGENT, a.Reply(("allowed",)))
READING = (*CALLED, a.ToolResults(external=True), a.Reply(("read",)))
ARCHIVING = (AGENT, *[a.Reply(("plan",))] * 3, a.Compact())
RECALLS = (a.ChildDone(0, request="recall"), a.ChildDone(1, request="recall"))
NO_SPAWNING = {"unsupported": ("spawn_tasks", "preempt_tasks")}

# The code, what its message must name, the configuration, and what the host does. The last is refused.
REFUSALS = [
    ("transaction_conflict", "prepared", {}, (a.Start(via="prepare"), AGENT)),
    ("transaction_conflict", "token", {}, (a.Abort(),)),
    ("transaction_conflict", "poisoned", {}, (a.Commit(),)),
    ("transaction_conflict", "poisoned", {}, (a.Start(via="prepare"), a.Commit("digest"))),
    ("transaction_conflict", "poisoned", {}, (a.Start(via="prepare"), a.Start(via="plan"))),
    ("operation_mismatch", "op stranger", {}, (a.Cancel(flaw="foreign"),)),
    ("clock_regression", "3 7", {}, (a.Start(at=7), a.Cancel(at=3))),
    ("checkpoint_required", "checkpoint", {"max_tail": 1}, (AGENT,)),
    ("duplicate_input_conflict", "input-1", {}, (AGENT, a.Cancel(id=1))),
    ("duplicate_input_conflict", "input-2", {}, (AGENT, a.Cancel(), a.Cancel("deadline"))),
    ("unsupported_effect", "spawn_tasks", NO_SPAWNING, (WORKFLOW,)),
    ("resource_limit_exceeded", "query_memory", {}, (a.Start("workflow", ((), (), ())), *RECALLS)),
    ("invalid_lifecycle", "configured", {}, (a.Signal(),)),
    ("invalid_lifecycle", "running", {}, (AGENT, AGENT)),
    ("invalid_lifecycle", "completed", {}, (AGENT, a.Reply(), a.Signal())),
    ("invalid_lifecycle", "cancelled", {}, (AGENT, a.Cancel(), a.Signal())),
    ("invalid_lifecycle", "failed", {}, (AGENT, a.Failed("call_provider"), a.Signal())),
    ("invalid_lifecycle", "resource_quota", {"max_launches": 0}, (WORKFLOW,)),
    ("invalid_lifecycle", "compact", {}, (a.Compact(),)),
    ("invalid_authority", "wf-node1:attempt:2", {}, (WORKFLOW, a.ChildDone(1, attempt=2))),
    ("invalid_authority", "0:once", {}, (AGENT, a.Reply(("once",)), a.Reply(("once",)))),
    ("invalid_authority", "read_result", {}, (AGENT, a.Reply(("read",)))),
    ("unexpected_effect_outcome", "op:step:9:effect:0", {}, (AGENT, a.Reply(effect=(9, 0)))),
    ("unexpected_effect_outcome", "input-2", {}, (*CALLED, a.Reply(effect=(1, 0)))),
    ("unexpected_effect_outcome", "call_provider", {}, (AGENT, a.ToolResults(effect=(1, 0)))),
    ("unexpected_effect_outcome", "stranger", {}, (*CALLED, a.ToolResults(echoes=False))),
    ("unexpected_effect_outcome", "stranger", {"milestones": 1}, (AGENT, a.Reply(), a.Verdict(echoes=False))),
    ("unexpected_effect_outcome", "digest", {}, (*READING, a.Succeeded("load_payload", echoes=False))),
    ("unexpected_effect_outcome", "digest", {}, (*ARCHIVING, a.Succeeded("archive_page_out", echoes=False))),
]


@pytest.mark.parametrize(("code", "words", "config", "actions"), REFUSALS)
def test_a_refusal_names_its_cause(code, words, config, actions):
    host = KeepsTheFault(scope("any", Config(**config), 0, AGENT))
    codes = [host.apply(action).code for action in (a.Configure(), *actions)]
    assert codes == [None] * len(actions) + [code]
    assert_names(host.fault.message, words)
