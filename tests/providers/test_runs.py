"""Whole runs through each real SDK. The `server` fixture fails a test in which it refused any request."""

import json
import logging

import pytest

from onceward import Agent, Request, Runs, tool
from onceward.stores.memory import MemoryBackend
from onceward.tooling.audit.store import audit
from providers.dialects import TOKENS, Say
from providers.strict_server import HANG_UP, KEY, Answer
from stores.legible import all_records


@pytest.fixture
def store():
    yield (store := MemoryBackend())
    assert audit(store, lambda: None).disagreement is None
    assert KEY.encode() not in all_records(store)


@pytest.fixture
def looked():
    return []


@pytest.fixture
def agent(server, store, looked):
    def look(page: int, size: int = 400) -> str:
        looked.append(page)
        return "x" * size

    def make(model=None, **options):
        return Agent(model or server.model(), [look], instructions="Be brief.", store=store, **options)

    return make


def two_pages(turn):
    return Say(calls=[(f"t{turn}{side}", "look", {"page": 2 * turn + side}) for side in (0, 1)])


@pytest.mark.parametrize("limit", ["the server's", "the agent's"])
def test_parallel_calls_stay_paired_through_compaction(server, agent, store, looked, limit):
    server.window = 6000 if limit == "the server's" else None
    server.script = [*map(two_pages, range(12)), Say("Read.")]
    outcome = agent(max_context_tokens=128_000 if server.window else 600).run("Read it all", run_id="r")
    assert (outcome.state, outcome.text, sorted(looked)) == ("completed", "Read.", list(range(24)))
    assert (outcome.used["tokens"], outcome.unmetered) == (13 * TOKENS, 0)
    assert bool(server.overflows) == bool(server.window)
    assert "compacted" in [event.kind for event in Runs(store).log("r")]
    assert "t00" not in json.dumps(server.requests[-1]) and "Read it all" in json.dumps(server.requests[-1])


def test_a_prompt_that_can_never_fit_blocks_with_the_reason(server, agent):
    server.window = 10
    outcome = agent().run("Read it all")
    assert (outcome.state, outcome.code, outcome.used["tokens"]) == ("blocked", "model-error", 0)
    assert server.overflows <= 2


def test_bad_calls_get_errors_and_the_api_still_takes_the_history(server, agent, looked):
    bad = [
        ("a", "look", '{"page'),
        ("a", "multi.tool use", {}),
        ("", "look", [1]),
        ("x:" * 40, "look", {"page": 1}),
    ]
    server.script = [Say(calls=bad), Say(calls=[("a", "look", {"page": 2, "size": 0})]), Say("Done.")]
    outcome = agent().run("Read")
    assert (outcome.text, looked) == ("Done.", [1, 2])
    assert [it.is_error for it in outcome.messages if it.role == "tool"] == [True, True, True, False, False]


def test_a_large_result_is_read_back_and_a_cut_reply_continued(server, agent):
    server.script = [
        Say(calls=[("big", "look", {"page": 1, "size": 60_000})]),
        Say(calls=[("more", "read_result", {"call_id": "big"})]),
        Say("It is ", stop="cut"),
        Say("long."),
    ]
    assert agent().run("Read").text == "It is long."
    assert ["x" * 60_000 in json.dumps(request) for request in server.requests] == [False, False, True, True]


def test_the_final_answer_is_asked_for_without_tools(server, agent):
    server.script = [two_pages(0), Say("So far.")]
    outcome = agent(max_turns=1).run("Read")
    assert (outcome.code, outcome.text) == ("max_turns", "So far.")
    assert "tools" not in server.requests[-1] or server.requests[-1]["tool_choice"] == {"type": "none"}


def test_an_exhausted_budget_makes_no_further_request(server, agent):
    server.script = [*map(two_pages, range(5))]
    outcome = agent(limits={"tokens": TOKENS + 1}).run("Read")
    assert (outcome.code, outcome.used["tokens"], len(server.requests)) == ("budget-exhausted", 2 * TOKENS, 2)


def test_an_outage_blocks_the_run_until_it_is_resumed(server, agent, looked):
    server.script = [two_pages(0), HANG_UP, Answer(500), Say("Back.")]
    reader = agent(server.model(max_retries=0))
    assert reader.run("Read", run_id="r").state == "blocked"
    outcome = agent().run(run_id="r")
    assert (outcome.text, outcome.used["tokens"], outcome.unmetered) == ("Back.", 2 * TOKENS, 2)
    assert len({headers["idempotency-key"] for headers in server.headers[1:]}) == 1 and len(looked) == 2


def test_a_key_that_the_server_quotes_reaches_no_record_or_log(server, agent, caplog):
    caplog.set_level(logging.DEBUG, "onceward")
    server.script = [Answer(403, f"The key {KEY} has expired.")]
    outcome = agent().run("Read")
    assert "The key [key] has expired." in outcome.detail and KEY not in caplog.text


def test_a_cancel_during_a_call_still_charges_it_and_runs_no_tool(server, agent, store, looked):
    server.script = [lambda: Runs(store).cancel("r") and two_pages(0)]
    outcome = agent().run("Read", run_id="r")
    assert (outcome.state, outcome.used["tokens"], looked) == ("cancelled", TOKENS, [])


@pytest.mark.parametrize("approval", [False, True])
def test_the_history_of_a_cancelled_run_can_be_sent_on(server, store, approval):
    @tool(approval=approval)
    def look(page: int) -> None:
        Runs(store).cancel("r")

    server.script = [two_pages(0), Say("It was cancelled.")]
    Agent(server.model(), [look], store=store, parallel_calls=1).run("Read", run_id="r")
    assert server.model()(Request(Runs(store).cancel("r").messages)).text == "It was cancelled."
