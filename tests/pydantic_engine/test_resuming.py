"""What a run is known by, what may change before it resumes, and the ways to drive it."""

import asyncio

import pytest
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter
from pydantic_ai import (
    DeferredToolRequests,
    InstrumentationSettings,
    ModelAPIError,
    ModelRequest,
    ModelRetry,
    Tool,
    UserError,
)
from pydantic_ai.capabilities import Instrumentation, ModelFallback, ResolveModelId
from pydantic_ai.models.function import FunctionModel

from onceward import InDoubt, Refused
from pydantic_engine.shop import REFUND, fail, run


def down(messages, info):
    raise ModelAPIError("down", "It is down.")


def test_a_run_needs_an_id(shop):
    with pytest.raises(UserError, match="run_id="):
        run(shop.agent(REFUND, tools=[shop.refund()]), run_id=None)
    assert shop.asked == 0


def test_two_agents_may_use_one_id(shop):
    for name in ("eu", "us"):
        run(shop.agent(REFUND, tools=[shop.refund()], name=name))
    assert len(shop.paid) == 2


@pytest.mark.parametrize(
    ("name", "other"), [("prompt", "Refund 8"), ("message_history", []), ("user_id", "mallory")]
)
def test_an_id_is_not_taken_for_other_inputs(shop, name, other):
    def inputs():
        return {
            "prompt": "Refund 7",
            "message_history": [ModelRequest.user_text_prompt("Hi")],
            "user_id": "al",
        }

    agent = shop.agent(REFUND, tools=[shop.refund()])
    assert run(agent, **inputs()).output == run(agent, **inputs()).output
    with pytest.raises(Refused, match=f"run-mismatch.*another {name}"):
        run(agent, **inputs() | {name: other})


def test_an_id_is_not_taken_for_another_answer(shop):
    tool = Tool(shop.refund(), requires_approval=True)
    asked = run(agent := shop.agent(REFUND, tools=[tool], output_type=[str, DeferredToolRequests]))

    def answer(approved):
        answers = asked.output.build_results(approvals={asked.output.approvals[0].tool_call_id: approved})
        return run(agent, None, "answer", message_history=asked.all_messages(), deferred_tool_results=answers)

    assert answer(False).output == answer(False).output
    with pytest.raises(Refused, match="another deferred_tool_results"):
        answer(True)
    assert shop.paid == []


def test_a_run_goes_on_with_todays_model_instructions_and_defaults(shop):
    with pytest.raises(InDoubt) as before:
        run(shop.agent(REFUND, tools=[shop.refund(then=fail)]))

    def refund(order: str, cents: float, to: str = "card"):
        return shop.pay(order, cents)

    deployed = shop.agent(("other", {}), tools=[refund], instructions="Be brief.")
    with pytest.raises(InDoubt) as after:
        run(deployed)
    assert after.value.id == before.value.id
    shop.guard.resolve(after.value.id, happened=True, result="Paid.")
    assert run(deployed).output == "Paid."
    assert shop.paid == ["7 900"]


@pytest.mark.parametrize("change", ["renamed", "parameter", "approval"])
def test_a_deploy_that_keeps_a_call_from_its_tool_stops_the_run(shop, change):
    with pytest.raises(InDoubt):
        run(shop.agent(REFUND, tools=[shop.refund(then=fail)]))
    tool = {
        "renamed": Tool(shop.refund(), name="pay_back"),
        "parameter": Tool(lambda order, cents, reason: shop.pay(order, cents), name="refund"),
        "approval": Tool(shop.refund(), requires_approval=True),
    }[change]
    with pytest.raises(Refused, match=r"run-mismatch.*has called refund"):
        run(shop.agent(REFUND, REFUND, tools=[tool], output_type=[str, DeferredToolRequests]))
    assert (shop.paid, shop.asked) == (["7 900"], 1)


def test_a_deploy_does_not_make_a_call_that_was_turned_away(shop):
    turns = [("refund", {"order": "7", "cents": "$9"}), REFUND]
    run(shop.agent(*turns, tools=[shop.refund()]))
    with pytest.raises(Refused, match=r"run-mismatch.*went on without"):
        run(shop.agent(*turns, tools=[Tool(lambda order, cents: shop.pay(order, cents), name="refund")]))
    assert shop.paid == ["7 900"]


def test_a_validator_that_sees_the_payment_is_not_asked_again(shop):
    def unpaid(ctx, order, cents):
        if shop.paid:
            raise ModelRetry("Already refunded.")

    agent = shop.agent(REFUND, tools=[Tool(shop.refund(), args_validator=unpaid)])
    assert run(agent).output == run(agent).output == "Refunded 7."


def test_a_request_that_failed_is_made_again(shop):
    with pytest.raises(ModelAPIError):
        run(shop.agent(model=FunctionModel(down), tools=[shop.refund()]))
    assert run(shop.agent(REFUND, tools=[shop.refund()])).output == "Refunded 7."


def test_a_model_that_is_back_does_not_overrule_its_fallback(shop):
    def agent(first):
        spare = [ModelFallback("spare:model"), ResolveModelId(lambda ctx, name: shop.model(REFUND))]
        return shop.agent(model=first, tools=[shop.refund()], capabilities=spare)

    run(agent(FunctionModel(down)))
    assert run(agent(shop.model(("refund", {"order": "7", "cents": 950})))).output == "Refunded 7."
    assert (shop.paid, shop.asked) == (["7 900"], 2)


async def by_run(agent, **given):
    return (await agent.run("Refund", **given)).output


async def by_stream(agent, **given):
    async with agent.run_stream("Refund", **given) as stream:
        return await stream.get_output()


async def by_events(agent, **given):
    async with agent.run_stream_events("Refund", **given) as events:
        return [it async for it in events][-1].result.output


async def by_nodes(agent, **given):
    async with agent.iter("Refund", **given) as nodes:
        async for _ in nodes:
            pass
    return nodes.result.output


WAYS = [by_run, by_stream, by_events, by_nodes]


@pytest.mark.parametrize("first", WAYS)
def test_a_run_resumes_by_any_way_of_running_it(shop, first):
    agent = shop.agent(REFUND, tools=[shop.refund(then=fail)])
    with pytest.raises(InDoubt) as doubt:
        asyncio.run(first(agent, run_id="a"))
    with pytest.raises(Refused, match="run-mismatch"):
        asyncio.run(first(agent, run_id="a", user_id="mallory"))
    shop.guard.resolve(doubt.value.id, happened=True, result="Paid.")
    assert [asyncio.run(way(agent, run_id="a")) for way in [first, *WAYS]] == ["Paid."] * 5
    assert (shop.paid, shop.asked) == (["7 900"], 2)


def test_a_replay_sends_no_event_to_the_handler_again(shop):
    async def handler(ctx, events):
        async for event in events:
            shop.note("events", event.event_kind)

    run(agent := shop.agent(REFUND, tools=[shop.refund()], handler=handler))
    events = shop.read("events")
    assert {"part_start", "function_tool_call", "function_tool_result"} <= set(events)
    run(agent)
    assert shop.read("events") == events


@pytest.mark.parametrize("way", [by_run, by_events])
def test_a_replay_sends_no_span_of_a_step_again(shop, way):
    (provider := TracerProvider()).add_span_processor(SimpleSpanProcessor(spans := InMemorySpanExporter()))
    tracing = Instrumentation(InstrumentationSettings(tracer_provider=provider))
    for _ in range(2):
        asyncio.run(way(shop.agent(REFUND, tools=[shop.refund()], capabilities=[tracing]), run_id="a"))
    names = [it.name.split()[0] for it in spans.get_finished_spans()]
    assert (names.count("chat"), names.count("execute_tool")) == (2, 1)


def test_what_a_turn_stores_does_not_grow_with_the_history(shop):
    turns = [("refund", {"order": f"{it:03}", "cents": 1}) for it in range(12)]
    for run_id, count in (("few", 4), ("all", 12)):
        run(shop.agent(*turns[:count], tools=[shop.refund()]), run_id=run_id)
    sizes = {"few": 0, "all": 0}
    for call in shop.guard.calls():
        sizes[call.arguments["run"]] += len(str(call))
    assert sizes["all"] < 3 * sizes["few"]
