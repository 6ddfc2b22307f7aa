"""Processes that are killed, and processes that race."""

import asyncio
import multiprocessing

import pytest
from pydantic_ai import Tool
from pydantic_ai.capabilities import Hooks
from pydantic_ai.tools import ToolAnnotations

from onceward import InDoubt
from pydantic_engine.shop import REFUND, die, fail, killed, run, start


def doubt_of(agent, **options):
    with pytest.raises(InDoubt) as doubt:
        run(agent, **options)
    return doubt.value.id


def test_killed_between_paying_and_recording(shop):
    killed(lambda: run(shop.agent(REFUND, tools=[shop.refund(then=die)])))
    agent = shop.agent(REFUND, tools=[shop.refund()])
    assert doubt_of(agent) == doubt_of(agent)
    call = shop.guard.status(doubt_of(agent))
    assert (call.name, call.state) == ("support.refund", "unknown")
    assert call.arguments == {"run": "ticket-81", "arguments": {"order": "7", "cents": 900}}
    assert (shop.paid, shop.asked) == (["7 900"], 1)
    shop.guard.resolve(call.id, happened=True, result="Seen on the statement.")
    assert run(agent).output == run(agent).output == "Seen on the statement."
    assert (shop.paid, shop.asked) == (["7 900"], 2)


def test_a_call_that_did_not_happen_runs_after_that_ruling(shop):
    killed(lambda: run(shop.agent(REFUND, tools=[Tool(lambda order, cents: die(), name="refund")])))
    agent = shop.agent(REFUND, tools=[shop.refund()])
    shop.guard.resolve(doubt_of(agent), happened=False)
    assert run(agent).output == "Refunded 7."
    assert (shop.paid, shop.asked) == (["7 900"], 2)


def test_a_ruling_without_a_result_tells_the_model_that_it_happened(shop):
    agent = shop.agent(REFUND, tools=[shop.refund(then=fail)])
    shop.guard.resolve(doubt_of(agent), happened=True)
    assert "happened" in run(agent).output


def test_killed_after_each_write_a_run_pays_once_and_asks_again_only_what_was_lost(shop):
    turns = [[REFUND, ("refund", {"order": "8", "cents": 5})], REFUND]

    def run_until_write(count, run_id):
        backend = shop.guard._store().backend
        append, writes = type(backend).append, iter(range(1, 10**6))

        def append_and_die(*arguments, **options):
            result = append(*arguments, **options)
            return die() if next(writes) == count else result

        type(backend).append = append_and_die
        run(shop.agent(*turns, tools=[shop.refund()]), run_id=run_id)

    doubts = 0
    for count in range(1, 100):
        before, asked, run_id = len(shop.paid), shop.asked, f"run-{count}"
        (process := start(lambda count=count, run_id=run_id: run_until_write(count, run_id))).join()
        while True:
            try:
                run(shop.agent(*turns, tools=[shop.refund()]), run_id=run_id)
                break
            except InDoubt as doubt:
                given, doubts = shop.guard.status(doubt.id).arguments["arguments"], doubts + 1
                shop.guard.resolve(doubt.id, happened="{order} {cents}".format(**given) in shop.paid[before:])
        assert sorted(shop.paid[before:]) == ["7 900", "8 5"]
        assert shop.asked - asked == 3
        if process.exitcode == 0:
            break
    assert process.exitcode == 0
    assert count > 20
    assert doubts >= 2


@pytest.mark.parametrize(
    "options",
    [
        {"annotations": ToolAnnotations(read_only=True)},
        {"annotations": ToolAnnotations(idempotent=True)},
        {"metadata": {"onceward": {"effect_class": "idempotent-keyed"}}},
    ],
)
def test_a_tool_that_says_so_runs_again_after_a_kill_but_not_after_it_finished(shop, options):
    killed(lambda: run(shop.agent(REFUND, tools=[Tool(shop.refund(then=die), **options)])))
    agent = shop.agent(REFUND, tools=[Tool(shop.refund(), **options)])
    assert run(agent).output == run(agent).output == "Refunded 7."
    assert (len(shop.paid), shop.asked) == (2, 2)


def test_parallel_calls_keep_their_results_in_any_order(shop):
    def agent(first):
        has_gone = asyncio.Event()

        async def in_order(ctx, *, call, tool_def, args, handler):
            if args["order"] != first:
                await has_gone.wait()
            result = await handler(args)
            has_gone.set()
            return result

        calls = [REFUND, ("refund", {"order": "8", "cents": 900})]
        return shop.agent(calls, tools=[shop.refund()], capabilities=[Hooks(tool_execute=in_order)])

    for first in "78":
        returns = run(agent(first)).all_messages()[2].parts
        assert [it.content for it in returns] == ["Refunded 7.", "Refunded 8."]
    assert shop.paid == ["7 900", "8 900"]


def test_processes_that_run_one_id_at_once_share_each_step(shop):
    turns = [[("refund", {"order": f"{turn}{it}", "cents": 1}) for it in "ab"] for turn in range(3)]
    barrier = multiprocessing.get_context("fork").Barrier(3)

    def race():
        agent = shop.agent(*turns, tools=[shop.refund()])
        barrier.wait()
        shop.note("answers", run(agent).output)

    for process in [start(race) for _ in range(3)]:
        process.join()
    assert sorted(shop.paid) == ["0a 1", "0b 1", "1a 1", "1b 1", "2a 1", "2b 1"]
    assert shop.asked == 4
    assert shop.read("answers") == shop.read("answers")[:1] * 3


def test_a_sub_agent_resumes_with_its_parent(shop):
    def agent(then):
        clerk = shop.agent(REFUND, tools=[shop.refund(then)], name="clerk")

        async def delegate(task: str) -> str:
            return (await clerk.run(task)).output

        tool = Tool(delegate, metadata={"onceward": {"effect_class": "idempotent-keyed"}})
        return shop.agent(("delegate", {"task": "Refund 7"}), tools=[tool])

    killed(lambda: run(agent(die)))
    doubt = doubt_of(agent(fail))
    assert doubt.startswith("clerk.refund:")
    shop.guard.resolve(doubt, happened=True, result="Paid.")
    assert run(agent(fail)).output == "Paid."
    assert (shop.paid, shop.asked) == (["7 900"], 4)
