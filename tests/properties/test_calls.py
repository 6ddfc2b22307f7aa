"""What becomes of a tool call, its result, a request, a policy patch and a failure."""

from fnmatch import fnmatchcase
from hashlib import sha256

import msgspec
from hypothesis import strategies as st

from driver import envelopes as wire
from driver.hosts import ACTIONS
from driver.operation import Operation
from properties.promise import TEXT, promise, reach

PROVIDER = ["call_provider"]
TOO_LARGE, UNEXPECTED = "resource_limit_exceeded", "unexpected_effect_outcome"
LIMITS = {"inline_threshold_bytes": 12, "preview_bytes": 6}


def observed(operation: Operation, kind: str) -> list[str]:
    notes = operation.lines[-1]["planned_step"].get("observations", [])
    return [note["detail"] for note in notes if note["kind"] == kind]


def facts_of(body: str) -> dict:
    data = body.encode()
    return {"digest": f"sha256:{sha256(data).hexdigest()}", "original_size": str(len(data))}


def awaiting_a_result(**settings) -> Operation:
    operation = Operation(**settings)
    operation.reply(wire.call("c", "search"))
    return operation


@promise(
    "the first match overrules a later one",
    "a veto overrules a rule",
    examples=150,
    rules=st.lists(
        st.tuples(st.sampled_from(["*", "se*", "*ch", "search", "de*", "sea"]), st.sampled_from(ACTIONS)),
        max_size=4,
    ),
    default=st.sampled_from(ACTIONS),
    vetoed=st.sampled_from([[], ["fetch"], ["search"]]),
    query=TEXT,
)
def test_a_call_goes_out_unaltered_as_a_veto_or_the_first_match_or_the_default_says(
    rules, default, vetoed, query
):
    listed = [{"tool_pattern": pattern, "action": action} for pattern, action in rules]
    operation = Operation(
        governance_policy={"rules": listed, "default_action": default, "vetoed_tools": vetoed}
    )
    call = wire.call("c", "search", query=query)
    published = operation.reply(call)

    matching = [action for pattern, action in rules if fnmatchcase("search", pattern)]
    action = "deny" if "search" in vetoed else [*matching, default][0]
    if action == "ask_user":
        (request,) = operation.effect("request_approval")["requests"]
        assert (request["tool_name"], request["arguments"]) == ("search", call["arguments"])
        published = operation.resolve("request_approval", {"kind": "approval", "approved_call_ids": ["c"]})
    assert published == (PROVIDER if action == "deny" else ["execute_tools"])
    assert action == "deny" or operation.effect("execute_tools")["calls"] == [call]
    reach("the first match overrules a later one", "search" not in vetoed and len(set(matching)) > 1)
    reach("a veto overrules a rule", "search" in vetoed and set(matching) - {"deny"})


@promise(
    "a result is short in characters and too long in bytes",
    "a preview is too long",
    "a preview stands for its body",
    output=TEXT,
    preview=TEXT,
    examples=100,
)
def test_a_result_is_inline_below_the_threshold_and_a_bounded_preview_from_there_on(output, preview):
    operation = awaiting_a_result(payload_policy=LIMITS)
    inline = wire.tools(wire.inline("c", output))
    external = wire.tools(wire.external("c", preview=preview, **facts_of(output)))
    if len(output.encode()) < LIMITS["inline_threshold_bytes"]:
        assert operation.resolve("execute_tools", external) == "malformed_envelope"
        assert operation.resolve("execute_tools", inline) == PROVIDER
        return
    assert operation.resolve("execute_tools", inline) == TOO_LARGE
    reach("a result is short in characters and too long in bytes", len(output) < 12)
    if len(preview.encode()) > LIMITS["preview_bytes"]:
        assert operation.resolve("execute_tools", external) == TOO_LARGE
        reach("a preview is too long")
    else:
        assert operation.resolve("execute_tools", external) == PROVIDER
        assert operation.prompt()[-1]["content"].startswith(preview)
        reach("a preview stands for its body")


@promise("an archive is read back", "a result is read back", text=TEXT, archived=st.booleans())
def test_a_body_is_named_to_the_agent_and_only_that_very_body_comes_back(text, archived):
    if archived:
        operation = Operation(wire.start_agent([{"role": "user", "content": text}, *wire.chat(8)]))
        operation.resolve("call_provider", wire.OVERFLOW)
        archive = operation.effect("archive_page_out")
        handle, body = archive["handle_id"], archive["payload"]["content"]
        false_receipt = wire.receipt(archive | {"payload": facts_of(body + "!")})
        assert operation.resolve("archive_page_out", false_receipt) == UNEXPECTED
        operation.resolve("archive_page_out", wire.receipt(archive))
    else:
        operation, handle, body = Operation(payload_policy=LIMITS), "the-call", wire.BODY + text
        operation.reply(wire.call(handle, "search"))
        operation.resolve("execute_tools", wire.tools(wire.external(handle, **facts_of(body))))
    assert handle in operation.prompt()[-1]["content"]
    assert operation.reply(wire.call("r", "read_result", call_id=handle)) == ["load_payload"]

    def load(content: str, claimed: str) -> str | list[str]:
        payload = {"content": content, **facts_of(claimed)}
        loaded = {"kind": "payload_loaded", "handle_id": handle, "payload": payload}
        return operation.resolve("load_payload", loaded)

    other = "!" + body[1:]
    assert load(other, claimed=body) == load(other, claimed=other) == UNEXPECTED
    assert load(body, claimed=body) == PROVIDER
    assert body in operation.prompt()[-1]["content"]
    reach("an archive is read back" if archived else "a result is read back")


def asked_by_a_child(request: dict, **settings) -> tuple[Operation, str | list[str]]:
    """One of two children completes with this request."""
    operation = Operation(wire.start_workflow([wire.node("a"), wire.node("b")]), **settings)
    return operation, operation.send(wire.child_done(operation.launched()[0], request))


QUERY = {"kind": "request_memory_query", "query": {"text": "tea"}}
WRITE = {"kind": "request_memory_write", "proposal": {"name": "n", "kind": "user", "content": "c"}}
REQUESTS = {
    "read": QUERY,
    "write": WRITE,
    "room": {"kind": "append_workflow_nodes", "nodes": [wire.node("c")]},
    "skill": {"kind": "activate_skill", "name": "dig"},
    "body": {"kind": "page_in", "handle_id": "absent"},
}


@promise(
    "a child may read memory but not write it",
    held=st.fixed_dictionaries(dict.fromkeys(["read", "write", "room", "skill"], st.booleans())),
)
def test_a_request_without_its_right_does_nothing_and_its_input_still_commits(held):
    for needed, request in REQUESTS.items():
        operation, published = asked_by_a_child(
            request,
            memory_access={"binding_id": "m", "capabilities": {"read": held["read"], "write": held["write"]}},
            resource_quota={"max_workflow_nodes": 3 if held["room"] else 2},
            skill_catalog=[{"name": "dig" if held["skill"] else "idle"}],
            feature_policy={},
        )
        assert operation.lines[-1]["status"] == "committed"
        granted = held.get(needed, False)
        assert bool(published or operation.transaction.state.skills) == granted
        refusals = observed(operation, "request_refused")
        assert [request["kind"] in refusal for refusal in refusals] == ([] if granted else [True])
        reach("a child may read memory but not write it", needed == "write" and held["read"] and not granted)


@promise(
    "more memories are asked for than may be",
    text=TEXT,
    limit=st.none() | st.integers(0, 9),
    top_k=st.integers(1, 5),
)
def test_a_granted_request_goes_out_as_made_with_its_count_in_bounds(text, limit, top_k):
    proposal = {"name": "n", "kind": "user", "content": text}
    operation, _ = asked_by_a_child(WRITE | {"proposal": proposal})
    assert operation.effect("persist_memory")["memory"] == proposal

    query = {"text": f"about {text}", "kinds": ["user"]} | ({} if limit is None else {"limit": limit})
    operation, _ = asked_by_a_child(QUERY | {"query": query}, memory_policy={"retrieval_top_k": top_k})
    effect = operation.effect("query_memory")
    assert effect["query"] == query
    assert 1 <= effect["requested_k"] <= top_k
    if limit in range(1, top_k + 1):
        assert effect["requested_k"] == limit
    reach("more memories are asked for than may be", limit and limit > top_k)


# Each patch, with the part of the configuration that it names.
PATCHES = st.sampled_from(
    [
        *(
            ("tighten_resource_quota", "resource_quota", {quota: limit})
            for quota in ("max_workflow_nodes", "max_total_subagents")
            for limit in (2, 3, 4, 5)
        ),
        ("replace_signal_policy", "signal_policy", {"queue_max": 2}),
        ("replace_recovery_policy", "recovery_policy", {"output_recovery_attempts": 3}),
        ("replace_recovery_policy", "recovery_policy", {"provider_recovery_attempts": 3}),
        ("replace_governance_policy", "governance_policy", {"default_action": "deny"}),
    ]
)


@promise(
    "a patch would widen a quota",
    "a patch is stale",
    examples=120,
    patches=st.lists(st.tuples(PATCHES, st.sampled_from([0, -1, 0, 1])), min_size=3, max_size=8),
)
def test_a_patch_of_the_current_revision_changes_only_what_it_names_and_never_widens_a_quota(patches):
    operation, revision = Operation(resource_quota={"max_workflow_nodes": 4, "max_total_subagents": 4}), 0
    for (kind, part, values), skew in patches:
        before, named = msgspec.to_builtins(operation.transaction.state.config), abs(revision + skew)
        patch = {"kind": kind, **(values if part == "resource_quota" else {"policy": values})}
        answer = operation.send(wire.control("apply_policy_patch", expected_revision=str(named), patch=patch))

        after = msgspec.to_builtins(operation.transaction.state.config)
        widens = part == "resource_quota" and any(values[name] > before[part][name] for name in values)
        if widens or named != revision:
            assert (answer, after) == ("invalid_config", before)
        else:
            assert (answer, after) == ([], before | {part: before[part] | values})
            revision += 1
        reach("a patch would widen a quota", widens and not skew)
        reach("a patch is stale", skew < 0 and answer and not widens and revision)


@promise(
    "the agent is told why its tools failed",
    "the caller is told why the operation failed",
    effect=st.sampled_from(["execute_tools", "call_provider"]),
    kind=st.sampled_from(["protocol_error", "permission_denied", "unknown"]),
    message=TEXT,
)
def test_a_failures_cause_is_noted_and_told_to_whoever_waited(effect, kind, message):
    operation = awaiting_a_result() if effect == "execute_tools" else Operation()
    failed = wire.fail(operation.published[effect]["effect_id"], kind)
    failed["outcome"]["failure"]["message"] = message
    if operation.send(failed) == PROVIDER:
        told = operation.prompt()[-1]["content"]
        reach("the agent is told why its tools failed")
    else:
        told = operation.lines[-1]["planned_step"]["disposition"]["terminal"]["failure"]["message"]
        reach("the caller is told why the operation failed")
    (noted,) = observed(operation, "effect_failed")
    assert all(part in text for part in (effect, kind, message) for text in (noted, told))
