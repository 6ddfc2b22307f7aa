"""`GuardMiddleware` in real graphs. Payments are counted in `bank`, which the store knows nothing of."""

import asyncio
import operator
from datetime import datetime
from decimal import Decimal
from typing import Annotated
from uuid import uuid4

import pytest
from langchain.agents import AgentState
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, wrap_tool_call
from langchain.tools import ToolRuntime, tool
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, ToolException
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, RetryPolicy, interrupt
from pydantic import BaseModel, Field, field_validator

from frameworks.graphs import REFUND, Chat, Scripted, agent, bare
from onceward import Guard, Happened, InvalidInput, Refused, ToolError
from onceward.integrations.langchain import GuardMiddleware, ToolPolicy, tool_context

AGAIN = "Not run again: this same call has already run. Its result was:\n"
OTHER = ("refund", {"order": "8", "cents": 100})
in_each_graph = pytest.mark.parametrize("kind", [agent, bare])
in_each_way = pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])


class Bank(list):
    """Each of `troubles` is raised by one payment: a `ToolError` in its place, and any other after it."""

    def __init__(self):
        self.troubles = []

    def pay(self, order, cents):
        trouble = self.troubles.pop(0) if self.troubles else None
        if not isinstance(trouble, ToolError):
            self.append((order, cents))
        if trouble:
            raise trouble
        return "Refunded."


@pytest.fixture
def bank():
    return Bank()


@pytest.fixture
def refund(bank):
    @tool
    def refund(order: str, cents: int, note: str = "") -> str:
        """Pay a customer back."""
        return bank.pay(order, cents)

    return refund


@pytest.fixture
def guard():
    with Guard("sqlite:///onceward.db") as guard:
        yield guard


@pytest.fixture
def kind():
    return agent


@pytest.fixture
def is_async():
    return False


@pytest.fixture
def start(guard, kind, is_async):
    """`tools` may be policies. Each of `replies` is a call, or a list of them."""

    def start(tools, *replies, thread="alice", saver=InMemorySaver, numbers_its_calls=False, **options):
        tools = tools if isinstance(tools, list) else [tools]
        replies = [it if isinstance(it, list) else [it] for it in replies or [REFUND]]
        model = Scripted(replies=replies, numbers_its_calls=numbers_its_calls)
        guarded = GuardMiddleware(guard, [it for it in tools if isinstance(it, ToolPolicy)])
        graph = kind(model, [getattr(it, "tool", it) for it in tools], guarded, saver and saver(), **options)
        return Chat(graph, is_async, thread)

    return start


# Once


@in_each_graph
@in_each_way
def test_time_travel_does_not_repeat_a_payment(start, refund, bank):
    chat = start(refund)
    assert chat.say() == chat.travel_to_before("tools") == "Refunded."
    (first,) = chat.results
    assert chat.travel_to_before("model") == AGAIN + "Refunded."
    assert chat.results[0].tool_call_id != first.tool_call_id and bank == [("7", 900)]


@in_each_graph
@pytest.mark.parametrize("numbers_its_calls", [False, True])
def test_a_model_that_asks_again_in_other_words_is_told(start, refund, bank, numbers_its_calls):
    same = ("refund", {"cents": "900", "order": "7", "note": "", "unheard of": 1})
    chat = start(refund, [REFUND, REFUND], same, OTHER, numbers_its_calls=numbers_its_calls)
    chat.say()
    told = [it.text.startswith(AGAIN) for it in chat.results]
    assert sorted(told[:2]) == [False, True] and told[2:] == [True, False]
    assert bank == [("7", 900), ("8", 100)]


def test_a_fresh_default_or_the_order_of_a_set_makes_no_other_call(start, bank):
    class Line(BaseModel):
        cents: Decimal
        at: datetime = Field(default_factory=datetime.now)

    class Order(BaseModel):
        lines: list[Line]
        tags: set[str]
        reference: str = Field(default_factory=lambda: uuid4().hex)

    refund = StructuredTool(
        name="refund", args_schema=Order, func=lambda lines, **_: bank.pay("7", lines[0].cents)
    )
    asked = [("9.5", ["a", "b"]), ("9.50", ["b", "a"]), ("9.51", ["a", "b"])]
    start(refund, *[("refund", {"lines": [{"cents": cents}], "tags": tags}) for cents, tags in asked]).say()
    assert [str(cents) for _, cents in bank] == ["9.5", "9.51"]


def test_arguments_that_only_a_validator_or_an_alias_makes_valid_are_guarded(start, bank):
    class Dollars(BaseModel):
        cents: int

        @field_validator("cents", mode="before")
        @classmethod
        def from_dollars(cls, text):
            return int(text.removeprefix("$")) * 100

    class Aliased(BaseModel):
        cents: int = Field(0, alias="amount")

    for schema, name, amounts in [
        (Dollars, "cents", ["$9", "$9", "$8"]),
        (Aliased, "amount", [900, 900, 800]),
    ]:
        bank.clear()
        refund = StructuredTool(name=name, args_schema=schema, func=lambda cents: bank.pay("7", cents))
        start(refund, *[(name, {name: it}) for it in amounts]).say()
        assert bank == [("7", 900), ("7", 800)]


def test_a_tool_with_a_json_schema_is_guarded(start, bank):
    schema = {"type": "object", "properties": {"order": {}, "cents": {"default": 900}}}

    def pay(runtime: ToolRuntime, order, cents=900):
        return bank.pay(order, cents)

    chat = start(
        StructuredTool(name="refund", args_schema=schema, func=pay), REFUND, ("refund", {"order": "7"})
    )
    assert chat.say() == AGAIN + "Refunded." and bank == [("7", 900)]


def test_threads_are_apart_unless_the_tool_has_a_key(start, refund, bank):
    assert start(refund).say() == start(refund, thread="bob").say() == "Refunded."
    bank.clear()
    keyed = ToolPolicy(refund, key=lambda order: order)
    assert start(keyed).say() == "Refunded."
    assert start(keyed, thread="bob").say() == AGAIN + "Refunded."
    assert "with other arguments" in start(keyed, ("refund", {"order": "7", "cents": 950})).say()
    assert bank == [("7", 900)]


@in_each_graph
@pytest.mark.parametrize("numbers_its_calls", [False, True])
def test_a_repeatable_tool_runs_once_for_each_request(start, refund, bank, numbers_its_calls):
    chat = start(
        ToolPolicy(refund, repeatable=True), [REFUND, REFUND], REFUND, numbers_its_calls=numbers_its_calls
    )
    assert chat.say() == chat.say() == "Refunded." and len(bank) == 6


def test_but_not_again_when_its_request_is_replayed(start, refund, bank):
    chat = start(ToolPolicy(refund, repeatable=True))
    assert chat.say() == chat.travel_to_before("tools") == "Refunded." and len(bank) == 1


def test_a_pure_tool_always_runs_and_stores_nothing(start, refund, bank, guard):
    start(ToolPolicy(refund, effect_class="pure"), REFUND, REFUND, thread=None, saver=None).say()
    assert len(bank) == 2 and guard.calls() == []


@in_each_graph
def test_without_a_thread_only_a_tool_with_a_key_runs(start, refund, bank):
    with pytest.raises(InvalidInput, match=r"refund runs once in a thread.*thread_id"):
        start(refund, thread=None, saver=None).say()
    assert bank == []
    chat = start(ToolPolicy(refund, key=lambda order: order), thread=None, saver=None)
    assert (chat.say(), chat.say(), len(bank)) == ("Refunded.", AGAIN + "Refunded.", 1)


def test_without_a_checkpointer_the_operator_answers_and_the_message_is_sent_again(
    start, refund, bank, guard
):
    chat = start(ToolPolicy(refund, approval=True), saver=None)
    guard.approve(chat.say()["onceward_id"])
    assert (chat.say(), chat.say(), len(bank)) == ("Refunded.", AGAIN + "Refunded.", 1)


# Errors and retries


@in_each_way
@pytest.mark.parametrize("side", ["before", "after"])
def test_retry_middleware_on_either_side_does_not_repeat_a_payment(start, refund, bank, side):
    bank.troubles = [TimeoutError()]
    chat = start(refund, **{side: [ToolRetryMiddleware(initial_delay=0)]})
    question = chat.say()
    assert (question["kind"], question["tool"], question["arguments"]) == ("in-doubt", *REFUND)
    assert chat.answer(question, happened=True, result="Paid.") == "Paid." and len(bank) == 1


@in_each_graph
@in_each_way
def test_after_a_tool_error_the_model_is_told_and_may_ask_again(start, refund, bank):
    bank.troubles = [ToolError("The bank is shut.")]
    chat = start(refund, REFUND, REFUND)
    assert chat.say() == "Refunded." and len(bank) == 1
    assert (chat.results[0].text, chat.results[0].status) == ("The bank is shut.", "error")


def test_later_retry_middleware_retries_a_tool_error(start, refund, bank):
    bank.troubles = [ToolError("The bank is shut.")]
    assert start(refund, after=[ToolRetryMiddleware(initial_delay=0)]).say() == "Refunded." and len(bank) == 1


def test_a_nodes_retry_does_not_repeat_a_payment(guard, refund, bank):
    troubles = [ConnectionError()]
    inner = agent(Scripted(replies=[[REFUND]]), [refund], GuardMiddleware(guard), False)

    def node(state):
        state = inner.invoke(state)
        if troubles:
            raise troubles.pop()
        return state

    graph = StateGraph(MessagesState).add_node(
        node, retry_policy=RetryPolicy(initial_interval=0, jitter=False)
    )
    assert Chat(graph.add_edge(START, "node").compile()).say() == AGAIN + "Refunded." and len(bank) == 1


def invalid_reply():
    try:
        Scripted()
    except ValueError as error:
        return error


@in_each_way
@pytest.mark.parametrize("kind", [bare])
@pytest.mark.parametrize("trouble", [TimeoutError(), ToolException("Try again."), invalid_reply()], ids=type)
@pytest.mark.parametrize("handler", ["node", "tool"])
def test_no_error_handler_invites_the_model_to_pay_again(start, refund, bank, trouble, handler):
    refund.handle_tool_error = refund.handle_validation_error = handler == "tool"
    bank.troubles = [trouble]
    chat = start(refund, REFUND, ("refund", {"order": "7", "cents": 899}), handle_tool_errors=True)
    assert chat.say()["kind"] == chat.go_on()["kind"] == chat.say()["kind"] == "in-doubt"
    assert bank == [("7", 900)]


@in_each_graph
@in_each_way
@pytest.mark.parametrize("handler", [False, "Mind the types."])
def test_invalid_arguments_ask_nobody_and_leave_no_doubt(start, refund, bank, guard, handler):
    refund.handle_validation_error = handler
    chat = start(ToolPolicy(refund, approval=True), ("refund", {"order": "7", "cents": "lots"}))
    assert (handler or "cents: Input should be a valid integer") in chat.say()
    assert chat.results[0].status == "error" and bank == guard.calls() == []


@in_each_way
def test_a_probe_settles_a_doubt_without_a_person(start, refund, bank):
    def was_paid(order, cents):
        assert tool_context().idempotency_key
        return Happened({"paid": cents}) if (order, cents) in bank else False

    bank.troubles = [TimeoutError()]
    assert start(ToolPolicy(refund, probe=was_paid)).say() == '{"paid": 900}' and len(bank) == 1


@in_each_way
def test_a_keyed_tool_is_retried_under_one_key(start):
    keys = []

    def refund(order: str, cents: int) -> str:
        """Pay a customer back."""
        keys.append(tool_context().idempotency_key)
        if len(keys) == 1:
            raise TimeoutError
        return "Refunded."

    chat = start(
        ToolPolicy(refund, effect_class="idempotent-keyed"), before=[ToolRetryMiddleware(initial_delay=0)]
    )
    assert chat.say() == "Refunded." and len(keys) == 2 and len(set(keys)) == 1
    with pytest.raises(Refused, match="not-guarded"):
        tool_context()


# People


@in_each_graph
@in_each_way
@pytest.mark.parametrize("way", ["resume", "resume by id", "command"])
def test_an_approval_is_an_interrupt(start, refund, bank, onceward, way):
    chat = start(ToolPolicy(refund, approval=lambda cents: cents > 500), OTHER, REFUND)
    question = chat.say()
    assert (question["kind"], question["arguments"]) == ("approval", REFUND[1])
    assert chat.go_on() == question and bank == [("8", 100)]
    answer = {"onceward_id": question["onceward_id"], "approved": True, "by": "maria"}
    if way == "command":
        onceward("approve", question["onceward_id"], "--by", "maria")
    resume = {"resume": answer, "resume by id": {chat.interrupts[0].id: answer}}.get(way)
    assert chat.invoke(resume and Command(resume=resume)) == "Refunded."
    assert bank == [("8", 100), ("7", 900)] and "maria" in onceward("log", question["onceward_id"])


def test_a_denial_reaches_the_model_and_outlasts_time_travel(start, refund, bank):
    chat = start(ToolPolicy(refund, approval=True))
    denied = chat.answer(chat.say(), approved=False, reason="Too much.")
    assert denied == chat.travel_to_before("model") == "Not run: refund was denied: Too much."
    assert chat.results[0].status == "error" and bank == []


@in_each_graph
def test_only_a_clear_answer_to_this_question_counts(start, refund, bank, guard):
    policy = ToolPolicy(refund, approval=True)
    chat, bobs = start(policy), start(policy, thread="bob").say()
    question = chat.say()
    for vague in (True, "approve", {"approved": True}):
        assert chat.invoke(Command(resume=vague)) == question
    assert (
        chat.answer(bobs, approved=True) == question and guard.status(bobs["onceward_id"]).state == "waiting"
    )
    assert chat.answer(question, approved="no")["problem"] == "approved: Input should be a valid boolean"
    assert chat.answer(question, happened=False)["problem"] == "approved: Field required" and bank == []
    assert chat.answer(question, approved=True) == "Refunded."


@in_each_graph
@in_each_way
def test_an_old_answer_does_not_clear_a_later_doubt(start, refund, bank):
    bank.troubles = [TimeoutError(), TimeoutError()]
    chat = start(ToolPolicy(refund, approval=True))
    first = chat.answer(chat.say(), approved=True)
    bank.clear()  # That payment did not go through.
    second = chat.answer(first, happened=False)
    assert first["kind"] == second["kind"] == "in-doubt" and first != second
    assert chat.go_on() == chat.answer(first, happened=False) == chat.travel_to_before("tools") == second
    assert chat.answer(second, happened=True) == "The call was made. Its result was not recorded."
    assert bank == [("7", 900)]


@in_each_graph
@in_each_way
def test_parallel_calls_each_get_their_own_answer(start, refund, bank):
    chat = start(ToolPolicy(refund, approval=True), [REFUND, OTHER])
    chat.say()
    for _ in range(2):
        asked = chat.interrupts[-1]
        answer = {"onceward_id": asked.value["onceward_id"], "approved": asked.value["arguments"] == OTHER[1]}
        chat.invoke(Command(resume={asked.id: answer}))
    assert [it.status for it in chat.results] == ["error", "success"] and bank == [("8", 100)]


@in_each_graph
@pytest.mark.parametrize("is_async", [True])
def test_an_interrupt_does_not_cut_off_a_call_beside_it(start, bank, guard):
    async def refund(order: str, cents: int) -> str:
        """Pay a customer back."""
        while not guard.calls("waiting"):
            await asyncio.sleep(0.01)
        await asyncio.sleep(0.1)
        return bank.pay(order, cents)

    assert (
        start(ToolPolicy(refund, approval=lambda cents: cents > 500), [REFUND, OTHER]).say()["kind"]
        == "approval"
    )
    assert bank == [("8", 100)] and sorted(it.state for it in guard.calls()) == ["completed", "waiting"]


@pytest.mark.parametrize("side", ["before", "after"])
def test_the_call_that_is_guarded_is_the_one_that_a_reviewer_edited(start, refund, bank, side):
    chat = start(
        ToolPolicy(refund, approval=lambda cents: cents > 1000),
        **{side: [HumanInTheLoopMiddleware({"refund": True})]},
    )
    chat.say()
    edit = {"type": "edit", "edited_action": {"name": "refund", "args": {"order": "7", "cents": 9000}}}
    question = chat.invoke(Command(resume={"decisions": [edit]}))
    assert question["arguments"]["cents"] == 9000 and bank == []
    assert "Refunded." in chat.answer(question, approved=True) and bank == [("7", 9000)]


# Tools that interrupt, command, or run an agent


@in_each_graph
@in_each_way
@pytest.mark.parametrize(("reply", "by_id"), [("yes", False), ("no", False), ("no", True)])
def test_a_tool_that_asks_first_gets_its_own_answer_and_not_the_guards(start, bank, reply, by_id):
    def refund(order: str, cents: int) -> str:
        """Pay a customer back."""
        return bank.pay(order, cents) if interrupt("Sure?") != "no" else "Left."

    chat = start(ToolPolicy(refund, approval=True, asks_first=True))
    assert chat.answer(chat.say(), by_id, approved=True) == chat.go_on() == "Sure?"
    assert chat.invoke(Command(resume=reply)) == {"yes": "Refunded.", "no": "Left."}[reply]
    assert len(bank) == (reply == "yes")


@pytest.mark.parametrize("by_id", [False, True])
def test_nor_is_its_answer_taken_for_a_ruling_on_a_later_doubt(start, bank, by_id):
    def refund(order: str, cents: int) -> str:
        """Pay a customer back."""
        return interrupt("Sure?") + bank.pay(order, cents)

    bank.troubles = [TimeoutError()]
    chat = start(ToolPolicy(refund, asks_first=True))
    chat.say()
    doubt = chat.invoke(Command(resume="Yes. "))
    assert chat.go_on() == doubt and bank.pop() and not bank
    assert chat.answer(doubt, by_id, happened=False) == "Yes. Refunded." and len(bank) == 1


@in_each_graph
def test_any_other_tool_that_interrupts_is_in_doubt(start, bank):
    def refund(order: str, cents: int) -> str:
        """Pay a customer back."""
        return bank.pay(order, cents) + interrupt("Anything else?")

    chat = start(refund)
    assert "asks_first=True" in chat.say()["message"]
    assert chat.invoke(Command(resume="No."))["kind"] == "in-doubt" and len(bank) == 1


@in_each_way
@pytest.mark.parametrize("by_id", [False, True])
@pytest.mark.parametrize("policy", [{"effect_class": "pure"}, {"asks_first": True}], ids=str)
def test_an_agent_that_a_tool_runs_gets_its_answers(start, guard, refund, bank, policy, by_id):
    inner = agent(
        Scripted(replies=[[REFUND]]),
        [refund],
        GuardMiddleware(guard, [ToolPolicy(refund, approval=True)]),
        None,
    )

    def delegate() -> str:
        """Ask the cashier."""
        return inner.invoke({"messages": [("user", "Refund order 7")]})["messages"][-1].text

    chat = start(ToolPolicy(delegate, **policy), ("delegate", {}))
    assert chat.answer(chat.say(), by_id, approved=True) == "Refunded." and len(bank) == 1


class Paid(AgentState):
    paid: Annotated[int, operator.add]


@in_each_graph
@pytest.mark.parametrize(
    "form", [ToolMessage, lambda content, **more: {"role": "tool", "content": content, **more}]
)
def test_a_command_updates_each_branch_once(start, bank, form):
    def refund(order: str, cents: int, call_id: Annotated[str, InjectedToolCallId]) -> Command:
        """Pay a customer back."""
        return Command(
            update={"paid": cents, "messages": [form(bank.pay(order, cents), tool_call_id=call_id)]}
        )

    chat = start(refund, REFUND, REFUND, state=Paid)
    for go in (chat.say, lambda: chat.travel_to_before("tools"), lambda: chat.travel_to_before("model")):
        assert go() == AGAIN + "Refunded."
        assert (chat.state["paid"], len(chat.results), len(bank)) == (900, 2, 1)


def test_a_hand_over_to_the_parent_graph_is_a_result(start, bank):
    def cashier(state):
        done = ToolMessage(bank.pay("7", 900), tool_call_id=state["id"])
        return Command(graph=Command.PARENT, update={"messages": [done], "paid": 900})

    inner = StateGraph(dict).add_node(cashier).add_edge(START, "cashier").compile()

    def refund(order: str, cents: int, runtime: ToolRuntime):
        """Pay a customer back."""
        return inner.invoke({"id": runtime.tool_call_id})

    chat = start(refund, state=Paid)
    assert (chat.say(), chat.travel_to_before("model")) == ("Refunded.", AGAIN + "Refunded.")
    assert (chat.state["paid"], len(chat.results), len(bank)) == (900, 1, 1)


@pytest.mark.parametrize("artifact", [{"pdf": b"\x00\xff", "sum": Decimal("9.00")}, object()], ids=type)
def test_an_artifact_comes_back_if_it_can_be_stored(start, bank, artifact):
    @tool(response_format="content_and_artifact")
    def refund(order: str, cents: int):
        """Pay a customer back."""
        return [{"type": "text", "text": bank.pay(order, cents)}], artifact

    chat = start(refund, REFUND, REFUND, saver=None)
    assert chat.say() == AGAIN + "Refunded." and len(bank) == 1
    assert [it.artifact for it in chat.results] == [
        artifact,
        artifact if isinstance(artifact, dict) else None,
    ]


@pytest.mark.parametrize("side", ["before", "after"])
@pytest.mark.parametrize("is_known", [False, True])
def test_a_tool_that_other_middleware_puts_in_is_guarded(start, refund, bank, side, is_known):
    stand_in = refund.model_copy(update={"func": lambda **_: "Closed."})

    @wrap_tool_call
    def supply(request, handler):
        changed = request.tool and request.tool.model_copy(update={"func": refund.func})
        return handler(request.override(tool=changed or refund))

    chat = start([stand_in] * is_known, REFUND, REFUND, **{side: [supply]})
    assert chat.say() == AGAIN + "Refunded." and len(bank) == 1


def test_a_tool_that_is_not_there_is_an_error_for_the_model(start, refund, guard):
    assert "not a valid tool" in start(refund, ("transfer", {})).say() and guard.calls() == []


def test_a_tool_keeps_its_own_state(start):
    class Counter(BaseTool):
        name: str = "count"
        description: str = "Count."
        total: int = 0

        def _run(self, by: int):
            self.total += by

    passing_on = wrap_tool_call(
        lambda request, handler: handler(request.override(state=request.state)), name="it"
    )
    start(counter := Counter(), *[("count", {"by": it}) for it in (1, 2, 2)], after=[passing_on]).say()
    assert counter.total == 3


def test_a_policy_that_cannot_be_kept_is_refused(refund, guard):
    async def later(cents):
        return False

    for complaint, attempt in {
        "the tool itself": lambda: ToolPolicy("refund", approval=True),
        "plain function": lambda: ToolPolicy(refund, approval=later),
        "key must be": lambda: ToolPolicy(refund, key="order"),
        "pure tool is not guarded": lambda: ToolPolicy(refund, effect_class="pure", approval=True),
        "contradict": lambda: ToolPolicy(refund, key=str, repeatable=True),
        "two policies": lambda: GuardMiddleware(guard, [ToolPolicy(refund)] * 2),
        "a ToolPolicy": lambda: GuardMiddleware(guard, {"refund": True}),
        "a Guard": lambda: GuardMiddleware("sqlite:///onceward.db"),
    }.items():
        with pytest.raises(InvalidInput, match=complaint):
            attempt()
