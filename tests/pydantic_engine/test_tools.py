"""Errors, repeats and approvals: each way in which a model could be led to pay again."""

import asyncio
import threading
import uuid
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, SecretStr
from pydantic_ai import (
    AbstractToolset,
    ApprovalRequired,
    BinaryContent,
    CallDeferred,
    DeferredToolRequests,
    FunctionToolset,
    ModelRetry,
    RunContext,
    Tool,
    ToolFailed,
    UserError,
)
from pydantic_ai.capabilities import Hooks, SetToolMetadata
from pydantic_ai.tools import ToolAnnotations
from pydantic_ai.toolsets import DynamicToolset

from onceward import InDoubt, InvalidInput, NeedsApproval, Refused, ToolError
from pydantic_engine.shop import REFUND, fail, run

KEYED = {"onceward": {"effect_class": "idempotent-keyed"}}


class Receipt(BaseModel):
    number: int


def dynamic(toolset):
    return DynamicToolset(lambda ctx: toolset, id="dynamic")


@pytest.mark.parametrize("error", [ModelRetry, ToolFailed, ToolError])
def test_after_an_error_that_says_nothing_happened_the_same_call_may_run(shop, error):
    def refund(order: str, cents: int):
        shop.note("tries", order)
        if len(shop.read("tries")) == 1:
            raise error("The bank is shut.")
        return shop.pay(order, cents)

    agent = shop.agent(REFUND, REFUND, tools=[refund])
    for _ in range(2):
        returns = [it.parts[0] for it in run(agent).all_messages()[2::2]]
        assert [it.content for it in returns] == ["The bank is shut.", "Refunded 7."]
        assert returns[0].outcome != "success"
    assert (shop.paid, len(shop.read("tries"))) == (["7 900"], 2)


@pytest.mark.parametrize("place", [lambda it: it, dynamic])
def test_bad_arguments_run_nothing(shop, place):
    toolset = place(FunctionToolset([shop.refund()], id="bank"))
    run(shop.agent(("refund", {"order": "7", "cents": "all"}), REFUND, toolsets=[toolset]))
    assert shop.paid == ["7 900"]


@pytest.mark.parametrize("place", [lambda it: it, dynamic])
@pytest.mark.parametrize("then", [fail, lambda: Receipt(number="unreadable")])
def test_an_exception_after_paying_is_in_doubt(shop, then, place):
    toolset = place(FunctionToolset([shop.refund(then)], id="bank"))
    with pytest.raises(InDoubt) as doubt:
        run(shop.agent(REFUND, ("refund", {"order": "07", "cents": 900}), toolsets=[toolset]))
    assert isinstance(doubt.value.__cause__, ConnectionError | ValueError)
    assert (shop.paid, shop.asked) == (["7 900"], 1)


def test_a_tool_that_times_out_is_in_doubt(shop):
    release = threading.Event()
    with pytest.raises(InDoubt):
        run(shop.agent(REFUND, REFUND, tools=[Tool(shop.refund(then=release.wait), timeout=0.01)]))
    release.set()
    assert shop.asked == 1


async def retry(ctx, **_):
    raise ModelRetry("Try again.")


async def excuse(ctx, **_):
    return "It failed. Try again."


async def swallow(ctx, *, args, handler, **_):
    try:
        return await handler(args)
    except Exception:
        return "It failed. Try again."


@pytest.mark.parametrize(
    "hook", [{"tool_execute_error": retry}, {"tool_execute_error": excuse}, {"tool_execute": swallow}]
)
@pytest.mark.parametrize(
    ("metadata", "code"), [(None, "reconciliation-required"), (KEYED, "effect-in-doubt")]
)
def test_no_hook_can_hand_a_doubt_to_the_model(shop, hook, metadata, code):
    tool = Tool(shop.refund(then=fail), metadata=metadata)
    with pytest.raises(Refused, match=code):
        run(
            shop.agent(
                REFUND, ("refund", {"order": "07", "cents": 900}), tools=[tool], capabilities=[Hooks(**hook)]
            )
        )
    assert (shop.paid, shop.asked) == (["7 900"], 1)


def test_a_call_in_doubt_does_not_put_its_neighbour_in_doubt(shop):
    has_begun = asyncio.Event()

    async def refund(order: str, cents: int):
        if order == "7":
            await has_begun.wait()
            fail()
        has_begun.set()
        while not shop.guard.calls("unknown"):
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)  # For Pydantic AI to cancel this call.
        return shop.pay(order, cents)

    with pytest.raises(InDoubt) as doubt:
        run(agent := shop.agent([REFUND, ("refund", {"order": "8", "cents": 5})], tools=[refund]))
    shop.guard.resolve(doubt.value.id, happened=True, result="Paid.")
    assert run(agent).output == "Paid. | Refunded 8."
    assert shop.paid == ["8 5"]


class Details(BaseModel):
    reason: str = "damaged"
    made: uuid.UUID = Field(default_factory=uuid.uuid4)


@pytest.mark.parametrize("is_one_turn", [False, True])
def test_the_same_call_asked_for_again_is_not_made_again(shop, is_one_turn):
    def refund(
        order: str,
        cents: int,
        details: Details,
        made: Annotated[uuid.UUID, Field(default_factory=uuid.uuid4)],
        to: str = "card",
    ):
        return shop.pay(order, cents)

    first = ("refund", {"order": "7", "cents": 900, "details": {}})
    again = ("refund", {"to": "card", "details": {"reason": "damaged"}, "cents": "900", "order": "7"})
    agent = shop.agent(*([[first, again]] if is_one_turn else [first, again]), tools=[refund])
    told = sorted(run(agent).output.split(" | "))
    assert told == ['Not run again: this call was already made, with the result "Refunded 7."', "Refunded 7."]
    assert shop.paid == ["7 900"]
    run(agent, run_id="ticket-82")
    assert len(shop.paid) == 2


def test_calls_that_differ_only_in_a_secret_or_a_toolset_are_two(shop):
    def set_pin(pin: SecretStr):
        shop.pay("pin", pin.get_secret_value())

    toolsets = [FunctionToolset([set_pin], id=it).prefixed(it) for it in "ab"]
    run(
        shop.agent(
            ("a_set_pin", {"pin": "1"}),
            ("a_set_pin", {"pin": "2"}),
            ("b_set_pin", {"pin": "2"}),
            toolsets=toolsets,
        )
    )
    assert shop.paid == ["pin 1", "pin 2", "pin 2"]


@pytest.mark.parametrize(
    "options",
    [{"metadata": {"onceward": {"repeatable": True}}}, {"annotations": ToolAnnotations(idempotent=True)}],
)
def test_a_repeatable_tool_runs_once_for_each_call(shop, options):
    agent = shop.agent([REFUND, REFUND], REFUND, tools=[Tool(shop.refund(), **options)])
    assert run(agent).output == run(agent).output
    assert len(shop.paid) == 3


@pytest.mark.parametrize("stated", [{"effect_class": "safe"}, {"repeatible": True}, "pure"])
def test_a_mistaken_declaration_runs_nothing(shop, stated):
    with pytest.raises(InvalidInput, match="refund"):
        run(shop.agent(REFUND, tools=[shop.refund()], capabilities=[SetToolMetadata(onceward=stated)]))
    assert shop.paid == []


@pytest.mark.parametrize("asks_itself", [False, True])
@pytest.mark.parametrize("repeatable", [False, True])
def test_an_approval_that_is_sent_twice_pays_once(shop, asks_itself, repeatable):
    def refund(ctx: RunContext, order: str, cents: int):
        if not ctx.tool_call_approved:
            raise ApprovalRequired
        return shop.pay(order, cents)

    tool = Tool(refund, requires_approval=not asks_itself, metadata={"onceward": {"repeatable": repeatable}})
    agent = shop.agent(REFUND, tools=[tool], output_type=[str, DeferredToolRequests])
    asked = run(agent)
    assert run(agent).output == asked.output
    for run_id in ("click-1", "click-1", "click-2"):
        answers = asked.output.build_results(approve_all=True)
        result = run(agent, None, run_id, message_history=asked.all_messages(), deferred_tool_results=answers)
        assert result.output == "Refunded 7."
    assert shop.paid == ["7 900"]


def test_a_payment_before_an_approval_is_not_repeated_after_it_but_is_for_a_new_prompt(shop):
    tools = [shop.refund(), Tool(lambda: "Closed.", name="close", requires_approval=True)]
    agent = shop.agent(REFUND, ("close", {}), REFUND, tools=tools, output_type=[str, DeferredToolRequests])
    asked = run(agent)
    answers = asked.output.build_results(approve_all=True)
    ended = run(agent, None, "approved", message_history=asked.all_messages(), deferred_tool_results=answers)
    assert shop.paid == ["7 900"]
    run(shop.agent(*[REFUND] * 5, tools=tools), "Once more", "next", message_history=ended.all_messages())
    assert len(shop.paid) == 2


def test_a_tool_that_starts_a_job_and_defers_starts_it_once(shop):
    def defer():
        raise CallDeferred({"job": 1})

    agent = shop.agent(REFUND, tools=[shop.refund(then=defer)], output_type=[str, DeferredToolRequests])
    asked = run(agent)
    assert run(agent).output == asked.output
    answers = asked.output.build_results(calls={asked.output.calls[0].tool_call_id: "Done."})
    assert (
        run(agent, None, "later", message_history=asked.all_messages(), deferred_tool_results=answers).output
        == "Done."
    )
    assert shop.paid == ["7 900"]


def test_a_guarded_function_brings_its_own_key_and_approval(shop):
    refund = shop.guard.once(key=lambda order: order, approval=True)(shop.refund())
    agent = shop.agent(REFUND, tools=[Tool(refund, metadata=KEYED)])
    with pytest.raises(NeedsApproval) as waiting:
        run(agent)
    shop.guard.approve(waiting.value.id)
    assert run(agent).output == run(agent, run_id="ticket-82").output == "Refunded 7."
    assert shop.paid == ["7 900"]


def test_the_model_is_told_that_a_guarded_function_was_denied(shop):
    agent = shop.agent(REFUND, tools=[Tool(shop.guard.once(approval=True)(shop.refund()), metadata=KEYED)])
    with pytest.raises(NeedsApproval) as waiting:
        run(agent)
    shop.guard.deny(waiting.value.id, reason="It was not damaged.")
    assert "It was not damaged." in run(agent).output
    assert shop.paid == []


class Paid(BaseModel):
    text: str


@pytest.mark.parametrize("shape", [str, lambda text: Paid(text=text), lambda text: None])
def test_an_output_function_runs_once(shop, shape):
    def refund(order: str, cents: int):
        return shape(shop.pay(order, cents))

    agent = shop.agent(("final_result", REFUND[1]), output_type=refund)
    assert run(agent).output == run(agent).output == shape("Refunded 7.")
    assert shop.paid == ["7 900"]


def test_an_output_function_that_raises_is_in_doubt(shop):
    def refund(order: str, cents: int) -> str:
        shop.pay(order, cents)
        raise TimeoutError

    agent = shop.agent(("final_result", REFUND[1]), output_type=refund)
    for error in (TimeoutError, InDoubt):
        with pytest.raises(error) as raised:
            run(agent)
    shop.guard.resolve(raised.value.id, happened=True, result="Seen.")
    assert (run(agent).output, shop.paid) == ("Seen.", ["7 900"])


def test_an_output_functions_retry_is_replayed_and_a_result_that_is_lost_is_refused(shop):
    asked = []

    def refund(order: str, cents: int) -> list[Paid]:
        asked.append(cents)
        if cents > 900:
            raise ModelRetry("Too much.")
        return [Paid(text=order)]

    replies = ("final_result", {"order": "7", "cents": 901}), ("final_result", REFUND[1])
    agent = shop.agent(*replies, output_type=refund)
    assert run(agent).output == [Paid(text="7")]
    with pytest.raises(Refused, match="replay_output_functions"):
        run(agent)
    assert asked == [901, 900]


def test_a_result_comes_back_as_it_first_did(shop):
    def label():
        shop.pay("label", 1)
        return {"z": "\0", "big": 2**80, "picture": BinaryContent(b"\xff\x00", media_type="image/png")}

    agent = shop.agent(("label", {}), tools=[label])
    first, again = (run(agent).all_messages()[2].parts[0].content for _ in range(2))
    assert list(first.items()) == list(again.items())
    assert (again["big"], again["picture"].data, shop.paid) == (2**80, b"\xff\x00", ["label 1"])


def test_a_toolset_that_cannot_be_recorded_is_refused_and_its_remedy_works(shop):
    inner = FunctionToolset([shop.refund()])

    class Own(AbstractToolset):
        id = "own"
        get_tools, call_tool = staticmethod(inner.get_tools), staticmethod(inner.call_tool)

    with pytest.raises(UserError, match="DynamicToolset"):
        run(shop.agent(REFUND, toolsets=[Own()]))
    with pytest.raises(UserError, match="runtime"):
        run(shop.agent(REFUND), toolsets=[inner])
    assert shop.paid == []
    agent = shop.agent(REFUND, toolsets=[dynamic(Own())])
    assert run(agent).output == run(agent).output == "Refunded 7."
    assert shop.paid == ["7 900"]
