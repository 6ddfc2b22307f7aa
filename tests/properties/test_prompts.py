"""What a provider is shown. It keeps nothing between calls, so what a prompt lacks did not happen."""

from hypothesis import strategies as st

from driver import envelopes as wire
from driver.operation import Operation
from properties.promise import TEXT, promise, reach

WORDS = st.integers(0, 999).map("<{}>".format)


def context(operation: Operation) -> dict:
    return operation.effect("call_provider")["context"]


@promise("a note comes in during a batch", turns=st.lists(st.tuples(TEXT, st.booleans()), max_size=6))
def test_a_prompt_is_the_one_before_and_then_all_that_came_since(turns):
    operation = Operation()
    for number, (output, interrupted) in enumerate(turns):
        before, call = operation.prompt(), wire.call(f"c{number}", "search", query=number)
        operation.reply(call)
        if interrupted:
            operation.send(wire.signal("high", signal_id=f"note-{number}"))
        operation.resolve("execute_tools", wire.tools(wire.inline(call["call_id"], output)))

        assert operation.prompt()[: len(before)] == before
        reply, result, *notes = operation.prompt()[len(before) :]
        assert reply["tool_calls"] == [call]
        assert (result["tool_call_id"], result["content"]) == (call["call_id"], output)
        assert [f"note-{number}" in note["content"] for note in notes] == ([True] if interrupted else [])
        reach("a note comes in during a batch", interrupted)


@promise(
    "a fact is replaced",
    "a fact is removed",
    "a pinned fact overtakes an older one",
    edits=st.lists(
        st.tuples(st.sampled_from("abc"), st.sampled_from(["put", "pin", "remove"])), min_size=3, max_size=8
    ),
)
def test_the_system_text_is_each_keys_latest_fact_with_pinned_ones_first_and_then_by_age(edits):
    operation, standing = Operation(), {}
    for age, (key, edit) in enumerate(edits):
        reach("a fact is removed" if edit == "remove" else "a fact is replaced", standing.pop(key, None))
        mutation = {"remove": [key]}
        if edit != "remove":
            standing[key] = {"key": key, "content": f"fact {age}", "pinned": edit == "pin"}
            mutation = {"upsert": [standing[key]]}
        operation.send(wire.control("apply_knowledge_mutation", mutation=mutation))
        operation.turn()

        pinned = [fact for fact in standing.values() if fact["pinned"]]
        shown = pinned + [fact for fact in standing.values() if not fact["pinned"]]
        assert context(operation).get("system", "") == "\n\n".join(fact["content"] for fact in shown)
        reach("a pinned fact overtakes an older one", shown != list(standing.values()))


@promise(
    "an update leaves an earlier note standing",
    criteria=st.lists(WORDS, max_size=2),
    updates=st.lists(st.sets(st.sampled_from(["progress", "scratchpad"])), min_size=2, max_size=5),
)
def test_every_prompt_restates_the_task_its_latest_notes_and_the_active_skills(criteria, updates):
    start = wire.start_agent(criteria=criteria)
    start["entry"]["task"]["goal"] = "the goal"
    operation, notes, outdated = Operation(start), {}, []
    operation.send(wire.control("apply_skill_activation", activate=[{"name": "dig"}]))
    for number, fields in enumerate(updates):
        reach("an update leaves an earlier note standing", notes.keys() - fields)
        outdated += [notes[field] for field in fields & notes.keys()]
        notes |= (update := {field: f"{field}-{number}" for field in sorted(fields)})
        operation.send(wire.control("update_task", update=update))
        operation.turn()

        restated = context(operation)["state_turn"]["content"]
        assert all(part in restated for part in ["the goal", "dig", *criteria, *notes.values()])
        assert not any(note in restated for note in outdated)


SOME_TOOLS = st.lists(st.sampled_from("abcd"), unique=True, max_size=2)


@promise(
    "a lease runs out", core=SOME_TOOLS, baseline=SOME_TOOLS, granted=SOME_TOOLS, lease=st.integers(1, 3)
)
def test_a_tool_is_offered_only_while_it_is_core_in_the_baseline_or_leased(core, baseline, granted, lease):
    operation = Operation(
        wire.start_agent(exposure_baseline=baseline),
        tool_catalog=[{"name": name} for name in ["search", *"abcd"]],
        skill_catalog=[{"name": "dig", "allowed_tools": granted}],
        feature_policy={"stable_core_tool_ids": ["search", *core]},
    )
    always = {"search", "skill", *core, *baseline}
    assert sorted(operation.offered()) == sorted(always)
    operation.reply(wire.call("s", "skill", name="dig", lease_turns=lease))
    for _ in range(lease):
        assert sorted(operation.offered()) == sorted({*always, *granted})
        operation.turn()
    assert sorted(operation.offered()) == sorted(always)
    reach("a lease runs out", set(granted) - always)


@promise(
    "the catalog describes one of the kernel's tools",
    listed=st.dictionaries(
        st.sampled_from(["search", "memory", "update_plan", "skill"]),
        st.fixed_dictionaries(
            {}, optional={"description": WORDS, "parameters": st.fixed_dictionaries({"title": WORDS})}
        ),
    ),
)
def test_a_tool_is_offered_once_in_the_catalogs_words_and_the_kernels_own_are_always_described(listed):
    operation = Operation(
        tool_catalog=[{"name": name, **words} for name, words in listed.items()],
        skill_catalog=[{"name": "dig"}],
        feature_policy={"memory_enabled": True, "plan_tool_enabled": True, "stable_core_tool_ids": [*listed]},
    )
    assert sorted(operation.offered()) == sorted({*listed, "memory", "update_plan", "skill"})
    for tool in operation.effect("call_provider")["tools"]:
        words = listed.get(tool["name"], {})
        assert words.items() <= tool.items()
        if tool["name"] != "search":
            assert tool["description"] and tool["parameters"]
            reach("the catalog describes one of the kernel's tools", words)


@promise(
    "a key is repeated",
    "a key that was dropped is sent again",
    examples=150,
    queue_max=st.integers(1, 2),
    turns=st.lists(
        st.lists(
            st.tuples(st.sampled_from(["normal", "normal", "high"]), st.sampled_from([None, *"abc"])),
            min_size=2,
            max_size=5,
        ),
        min_size=2,
        max_size=3,
    ),
)
def test_a_signal_is_shown_once_for_each_key_unless_the_queue_is_full(queue_max, turns):
    operation = Operation(signal_policy={"queue_max": queue_max})
    times_shown, taken, dropped = {}, set(), set()
    for signals in turns:
        queued = 0
        for urgency, key in signals:
            name = f"<signal {len(times_shown)}>"
            operation.send(wire.signal(urgency, signal_id=name, dedupe_key=key))
            times_shown[name] = 0
            if key is not None and key in taken:
                reach("a key is repeated")
            elif urgency == "normal" and queued == queue_max:
                dropped.add(key)
            else:
                times_shown[name] = 1
                queued += urgency == "normal"
                taken.add(key)
                reach("a key that was dropped is sent again", key is not None and key in dropped)
        operation.turn()
        assert {name: str(operation.prompt()).count(name) for name in times_shown} == times_shown
