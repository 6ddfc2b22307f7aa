"""What compaction may take from the history, and what it must leave."""

import json
from collections.abc import Iterator
from hashlib import sha256
from typing import NamedTuple

import msgspec
import pytest
from hypothesis import strategies as st

from driver import envelopes as wire
from driver.operation import Operation
from onceward.kernel.driver.context.memory import tokens_of
from properties.promise import promise, reach

WINDOW = 10_000
ARCHIVE = ["archive_page_out"]
REFERENCE = "REF-1"


class Result(NamedTuple):
    length: int
    kind: str
    then_compact: bool


CONVERSATIONS = st.lists(
    st.builds(
        Result,
        st.sampled_from([9000, 3000, 10, 14000]),
        st.sampled_from(["plain", "plain", "error", "preserved"]),
        st.sampled_from([False, False, False, True]),
    ),
    min_size=6,
    max_size=12,
)


class Compaction(NamedTuple):
    operation: Operation
    rung: str
    before: list[dict]
    after: list[dict]
    archive: dict | None


def history(operation: Operation) -> list[dict]:
    return json.loads(msgspec.json.encode([entry.turn for entry in operation.transaction.state.history]))


def estimate(operation: Operation) -> int:
    return operation.transaction.state.progress.context_tokens


def results(turns: list[dict]) -> list[dict]:
    return [turn for turn in turns if turn["role"] == "tool"]


def rung_taken(operation: Operation) -> str | None:
    notes = operation.lines[-1]["planned_step"].get("observations", [])
    details = " ".join(note["detail"] for note in notes if note["kind"] == "context_compacted")
    return next((rung for rung in ("snip", "micro", "collapse", "auto", "renewal") if rung in details), None)


def roomy_agent() -> Operation:
    return Operation(execution_policy={"max_context_tokens": WINDOW, "max_turns": 99})


def compactions(conversation: list[Result]) -> Iterator[Compaction]:
    """Hold the conversation, and stop at each step that compacts."""
    operation = roomy_agent()
    operation.send(wire.control("update_task", update={"preserved_refs": [REFERENCE]}))

    def send(payload: dict) -> Iterator[Compaction]:
        before = history(operation)
        archive = operation.effect("archive_page_out") if operation.send(payload) == ARCHIVE else None
        if rung := rung_taken(operation):
            yield Compaction(operation, rung, before, history(operation), archive)
        if archive:
            yield from send(operation.resolving("archive_page_out", wire.receipt(archive)))

    for number, (length, kind, then_compact) in enumerate(conversation):
        operation.reply(wire.call(f"c{number}", "search", query=number))
        output = "é" + "x" * length + (REFERENCE if kind == "preserved" else "")
        result = wire.inline(f"c{number}", output, is_error=kind == "error")
        yield from send(operation.resolving("execute_tools", wire.tools(result)))
        if then_compact:
            yield from send(wire.control("force_compact"))


@promise("history leaves", conversation=CONVERSATIONS, examples=30)
def test_a_call_and_its_result_leave_together(conversation):
    for step in compactions(conversation):
        calls = [call["call_id"] for turn in step.after for call in turn.get("tool_calls", [])]
        assert calls == [result["tool_call_id"] for result in results(step.after)]
        reach("history leaves", step.archive)


@promise("an old error stays", "an old reference stays", conversation=CONVERSATIONS)
def test_the_latest_result_preserved_references_and_short_of_renewal_errors_stay_whole(conversation):
    for step in compactions(conversation):
        *older, latest = results(step.before)
        assert latest in step.after
        for result in older:
            if REFERENCE in result["content"]:
                assert result in step.after
                reach("an old reference stays", step.archive and result in older[:-1])
            if result.get("is_error") and step.rung != "renewal":
                assert result in step.after
                reach("an old error stays", step.archive and result in older[:-1])


@promise("an archive skips something that stays", conversation=CONVERSATIONS)
def test_an_archive_is_exactly_what_left_in_order_under_its_own_digest_and_size(conversation):
    for step in compactions(conversation):
        if step.archive is None:
            assert len(step.after) >= len(step.before)
            continue
        payload, left = step.archive["payload"], [turn for turn in step.before if turn not in step.after]
        body = payload["content"].encode()
        assert json.loads(body) == left
        assert payload["digest"] == f"sha256:{sha256(body).hexdigest()}"
        assert payload["original_size"] == str(len(body))
        reach("an archive skips something that stays", left != step.before[: len(left)])


@promise(
    "results are trimmed",
    "history leaves",
    conversation=CONVERSATIONS,
    facts=st.lists(st.integers(0, 99), min_size=2, max_size=3),
)
def test_the_estimate_is_the_sum_of_what_the_context_holds(conversation, facts):
    for step in compactions(conversation):
        for tokens in facts:
            fact = {"key": "replaced", "content": "fact", "tokens": tokens}
            step.operation.send(wire.control("seed_knowledge", entries=[fact]))
        messages = sum(tokens_of(entry.turn) for entry in step.operation.transaction.state.history)
        assert estimate(step.operation) == messages + facts[-1]
        reach("history leaves" if step.archive else "results are trimmed")


def pressed_to(tokens: int, *, output: str = "x" * 3000, old: int = 60, each: int = 99) -> Operation:
    """An agent with old results, the first of them an error, whose latest takes the estimate to `tokens`."""
    operation = roomy_agent()
    for number in range(old):
        operation.turn(output, tokens=each, is_error=number == 0)
    press(operation, tokens)
    return operation


def press(operation: Operation, tokens: int) -> None:
    operation.turn(tokens=tokens - estimate(operation) - 1)  # The reply counts one.


@promise(
    "only some old results leave",
    "more pressure takes more",
    each=st.integers(300, 800),
    pressures=st.lists(st.integers(85, 100), min_size=4, max_size=4, unique=True).map(sorted),
)
def test_the_oldest_results_leave_first_and_more_pressure_never_keeps_more(each, pressures):
    kept = []
    for percent in pressures:
        operation = pressed_to(WINDOW * percent // 100, old=8, each=each)
        kept.append([turn for turn in results(history(operation))[:-1] if not turn.get("is_error")])
    every = [f"c{2 + 2 * number}" for number in range(1, 8)]
    for turns in kept:
        assert [turn["tool_call_id"] for turn in turns] == every[-len(turns) :]
        reach("only some old results leave", 1 < len(turns) < len(every))
    counts = [len(turns) for turns in kept]
    assert counts == sorted(counts, reverse=True)
    reach("more pressure takes more", counts[0] > counts[-1])


# The figures of docs/driver.md, "Compaction".


@pytest.mark.parametrize(
    ("tokens", "below", "rung"),
    [
        (7000, None, "snip"),
        (8000, "snip", "micro"),
        (9000, "micro", "collapse"),
        (9500, "collapse", "auto"),
        (9800, "auto", "renewal"),
    ],
)
def test_each_rung_begins_where_the_manual_says(tokens, below, rung):
    assert [rung_taken(pressed_to(at, old=4)) for at in (tokens - 1, tokens)] == [below, rung]


def test_each_rung_does_what_the_manual_says():
    for tokens, characters in [(7000, 2000), (8000, 200)]:
        trimmed = results(history(pressed_to(tokens, output="#" * 3000, old=4)))[1]
        assert trimmed["content"].count("#") == characters
    assert 6400 < estimate(pressed_to(9000, output="r")) <= 6500
    for tokens, errors in [(9500, [True, False, False]), (9800, [False, False])]:
        assert [turn.get("is_error", False) for turn in results(history(pressed_to(tokens, old=4)))] == errors


@pytest.mark.parametrize(("growth", "rung"), [(199, None), (200, "collapse")])
def test_the_next_rung_waits_for_two_percent_of_the_window(growth, rung):
    operation = pressed_to(8900, output="too short to trim", old=4)
    press(operation, 8900 + growth)
    assert rung_taken(operation) == rung


def test_a_message_counts_its_stated_tokens_or_a_quarter_of_its_bytes():
    stated, unstated = roomy_agent(), roomy_agent()
    stated.turn("anything", tokens=50)
    unstated.turn("é" * 100)
    assert estimate(stated) == estimate(unstated) == estimate(roomy_agent()) + 1 + 50
