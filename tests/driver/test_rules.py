"""Rules that no recorded trace reaches, and the places where we part from DeepStrike on purpose."""

import json
from random import Random

import pytest

from driver import envelopes as wire
from driver.envelopes import call, node
from driver.operation import Operation
from onceward.kernel.driver.rope import Rope, sorted_with, sorted_without

PROVIDER, SPAWN, ARCHIVE = ["call_provider"], ["spawn_tasks"], ["archive_page_out"]
PREEMPTED = {"kind": "tasks_preempted", "attempts": []}
RECALLED = {
    "kind": "memory_queried",
    "recalls": [{"record_ref": "r", "name": "n", "kind": "user", "content": "tea"}],
}
WRITE = {"kind": "request_memory_write", "proposal": {"name": "n", "kind": "user", "content": "c"}}
ASK = {"default_action": "ask_user"}


def assert_paired(turns: list[dict]) -> None:
    """As providers demand: the results of a reply's calls come straight after it, and nowhere else."""
    open_calls: list[str] = []
    for turn in turns:
        if turn["role"] == "tool":
            open_calls.remove(turn["tool_call_id"])
        else:
            assert not open_calls
            open_calls = [made["call_id"] for made in turn.get("tool_calls", [])]
    assert not open_calls


def test_a_preempted_workflow_root_ends_cancelled():
    operation = Operation(wire.start_workflow([node("a")]))
    assert operation.send(wire.signal("critical")) == ["preempt_tasks"]
    assert operation.resolve("preempt_tasks", PREEMPTED) == "cancelled"


def test_a_workflow_root_publishes_nothing_after_a_query_and_skips_its_last_childs_write():
    operation = Operation(wire.start_workflow([node("a"), node("b")]))
    first, last = operation.launched()
    assert operation.send(wire.child_done(first, {"kind": "request_memory_query", "query": {}})) == [
        "query_memory"
    ]
    assert operation.resolve("query_memory", RECALLED) == []
    assert operation.send(wire.child_done(last, WRITE)) == "completed"


def test_a_second_workflow_keeps_numbering_and_the_agent_sees_each_result():
    operation = Operation()
    for number in range(2):
        assert operation.reply(call(f"c{number}", "start_workflow", nodes=[node("a")])) == SPAWN
        assert operation.launched() == [f"wf-node{number}"]
        assert operation.send(wire.child_done(f"wf-node{number}", output=f"found {number}")) == PROVIDER
        assert f"found {number}" in operation.prompt()[-1]["content"]


def test_a_start_during_a_live_workflow_merges_and_may_not_reuse_a_node_id():
    operation = Operation()
    operation.reply(call("c0", "start_workflow", nodes=[node("a")]), call("c1", "search"))
    operation.launched()
    focus = operation.transaction.driver.focus
    assert operation.resolve("execute_tools", wire.tools(wire.inline("c1"))) == PROVIDER
    assert operation.reply(call("c2", "start_workflow", nodes=[node("a")])) == PROVIDER
    assert operation.prompt()[-1]["is_error"]
    assert operation.reply(call("c3", "start_workflow", nodes=[node("b")])) == SPAWN
    assert (operation.launched(), operation.transaction.driver.focus) == (["wf-node1"], focus)


def test_nodes_may_be_declared_in_any_order_and_get_the_outputs_they_depend_on():
    graph = [node("a", "c"), node("b"), node("c")]
    operation = Operation(wire.start_workflow(graph))
    assert operation.launched() == ["wf-node2", "wf-node1"]
    assert operation.send(wire.child_done("wf-node2", output="sea")) == SPAWN
    assert operation.effect("spawn_tasks")["tasks"][0]["spec"]["dependency_outputs"] == {"c": "sea"}


def test_appended_nodes_go_ahead_of_those_that_the_same_completion_releases():
    graph = [node("a"), node("b", "a")]
    operation = Operation(wire.start_workflow(graph), resource_quota={"max_concurrent_subagents": 1})
    operation.launched()
    operation.send(wire.child_done("wf-node0", {"kind": "append_workflow_nodes", "nodes": [node("x")]}))
    assert operation.launched() == ["wf-node2"]


def test_a_failure_skips_a_long_chain_without_recursion():
    chain = [node("n0"), *(node(f"n{at}", f"n{at - 1}") for at in range(1, 3000))]
    operation = Operation(wire.start_workflow(chain))
    assert operation.send(wire.child_done("wf-node0", status="failed")) == "failed"
    assert len(operation.transaction.state.head.terminal.outcome.failed_nodes) == 3000


@pytest.mark.parametrize("order", [1, -1])
def test_the_provider_is_called_once_when_memory_and_tools_are_both_in(order):
    operation = Operation()
    assert operation.reply(call("m", "memory"), call("t", "search")) == ["query_memory", "execute_tools"]
    assert operation.send(wire.signal("critical")) == []
    first, second = [("query_memory", RECALLED), ("execute_tools", wire.tools(wire.inline("t")))][::order]
    assert (operation.resolve(*first), operation.resolve(*second)) == ([], PROVIDER)
    assert_paired(operation.prompt())
    assert "tea" in operation.prompt()[-1]["content"]


def test_a_patch_replaces_the_old_rules_and_keeps_queued_signals():
    operation = Operation(governance_policy={"default_action": "deny"})
    operation.send(wire.signal("normal", payload="hurry"))
    patch = {"kind": "replace_governance_policy", "policy": {}}
    assert operation.send(wire.control("apply_policy_patch", expected_revision="0", patch=patch)) == []
    assert operation.turn() == PROVIDER
    assert "hurry" in operation.prompt()[-1]["content"]


def test_one_approval_never_covers_two_calls():
    operation = Operation(governance_policy=ASK)
    operation.reply(call("same", "search"), call("same", "deploy"), call("both", "fetch"))
    answers = {"kind": "approval", "approved_call_ids": ["same", "both"], "denied_call_ids": ["both"]}
    assert operation.resolve("request_approval", answers) == ["execute_tools"]
    assert [made["name"] for made in operation.effect("execute_tools")["calls"]] == ["search"]


@pytest.mark.parametrize(("policy", "told"), [({}, "Outcome unknown"), (ASK, "Not started")])
def test_cancel_leaves_every_call_with_a_result(policy, told):
    operation = Operation(governance_policy=policy)
    operation.reply(call("a", "search"), call("b", "fetch"))
    assert operation.send(wire.control("cancel", reason="user")) == "user"
    results = [entry.turn for entry in operation.transaction.state.history if entry.turn.role == "tool"]
    assert [(turn.tool_call_id, told in turn.content) for turn in results] == [("a", True), ("b", True)]


def test_replies_that_claim_no_tokens_still_exhaust_the_budget():
    operation = Operation(execution_policy={"max_total_tokens": "3"})
    for number in range(3):
        assert operation.reply(call(f"c{number}", "update_plan"), tokens=0) == PROVIDER
    assert operation.offered() == []


def test_a_leased_skill_expires():
    operation = Operation()
    operation.reply(call("s", "skill", name="dig", lease_turns=1))
    assert "hidden" in operation.offered()
    operation.turn()
    assert "hidden" not in operation.offered()


def test_archived_history_can_be_read_back():
    operation = Operation(wire.start_agent(wire.chat(8)))
    assert operation.resolve("call_provider", wire.OVERFLOW) == ARCHIVE
    archive = operation.effect("archive_page_out")
    assert [turn["content"] for turn in json.loads(archive["payload"]["content"])] == [
        f"m{n}" for n in range(6)
    ]
    assert operation.resolve("archive_page_out", wire.receipt(archive)) == PROVIDER
    assert operation.reply(call("r", "read_result", call_id=archive["handle_id"])) == ["load_payload"]

    payload = {name: archive["payload"][name] for name in ("content", "digest", "original_size")}
    loaded = {"kind": "payload_loaded", "handle_id": archive["handle_id"], "payload": payload}
    forged = loaded | {"payload": payload | {"content": payload["content"].upper()}}
    assert operation.resolve("load_payload", forged) == "unexpected_effect_outcome"
    assert operation.resolve("load_payload", loaded) == PROVIDER
    assert payload["content"] in operation.prompt()[-1]["content"]
    assert "read_result" not in operation.offered()


def test_compaction_spares_errors_and_preserved_references():
    operation = Operation()
    for output in ("old", "broken", "see REF-1", "older", "recent", "latest"):
        operation.turn(output, is_error=output == "broken")
    operation.send(wire.control("update_task", update={"preserved_refs": ["REF-1"]}))
    operation.resolve("call_provider", wire.OVERFLOW)
    operation.fail("archive_page_out")
    kept = [turn["content"] for turn in operation.prompt() if turn["role"] == "tool"]
    assert kept == ["broken", "see REF-1", "recent", "latest"]


@pytest.mark.parametrize(
    ("output", "fields", "rungs"),
    [
        ("x" * 3000, {}, {"snip", "micro"}),
        ("r", {"tokens": 300}, {"collapse"}),
        ("r", {"tokens": 1900}, {"auto"}),
        ("r", {"tokens": 300, "is_error": True}, {"renewal"}),
    ],
    ids=["long results", "steady growth", "large steps", "only errors"],
)
def test_pressure_keeps_the_context_in_its_window_before_any_overflow(output, fields, rungs):
    operation = Operation(execution_policy={"max_context_tokens": 10_000, "max_turns": 99})
    for _ in range(45):
        if operation.turn(output, **fields) == ARCHIVE:
            receipt = wire.receipt(operation.effect("archive_page_out"))
            assert operation.resolve("archive_page_out", receipt) == PROVIDER
        assert_paired(operation.prompt())
        assert sum(turn.get("tokens", len(turn["content"]) // 4) for turn in operation.prompt()) < 10_000
    notes = [note for line in operation.lines for note in line["planned_step"].get("observations", [])]
    assert rungs <= {note["detail"].partition(":")[0] for note in notes}


def test_a_sorted_rope_agrees_with_a_list():
    random, rope = Random(0), Rope()
    items = [(random.randrange(50), number) for number in range(1000)]
    for item in items:
        rope = sorted_with(rope, item)
    assert list(rope) == sorted(items)
    for item in items[:900]:
        rope = sorted_without(rope, item)
    assert list(rope) == sorted(items[900:])
