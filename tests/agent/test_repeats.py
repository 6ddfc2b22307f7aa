"""A call that the model asks for again, and a keyed call that is sent again."""

import time
from contextlib import suppress
from functools import partial, wraps
from itertools import count

import pytest

from agent.support import call, die, results, scripted, was_killed
from onceward import Agent, Node, Reply, ToolCall, ToolContext, ToolError, Workflow, tool
from onceward.agent.hosts import invoking
from stores.support import refusal

SEVEN = call("refund", order="7")


@pytest.fixture(autouse=True)
def no_pauses(monkeypatch):
    monkeypatch.setattr(invoking, "RETRY_PAUSES", (0, 0))


def time_out():
    raise TimeoutError


@pytest.mark.parametrize("effect_class", ["irreversible", "compensatable", "idempotent-keyed"])
@pytest.mark.parametrize(
    "turns",
    [
        [[SEVEN, SEVEN]],
        [[SEVEN], [SEVEN]],
        [[SEVEN], [call("other")], [ToolCall("x", "refund", '{"order":"7"}')]],
    ],
    ids=["in one reply", "in the next", "later, as text"],
)
def test_the_same_call_runs_once_and_the_model_is_told_so(world, turns, effect_class):
    outcome = world.agent(scripted(*turns), world.refund(effect_class=effect_class)).run("go")
    _, text, is_error = results(outcome)[-1]
    assert (outcome.state, world.effects, is_error) == ("completed", ["7"], False)
    assert "already run" in text and text.endswith("refunded 7")


@pytest.mark.parametrize("options", [{"repeatable": True}, {"effect_class": "pure"}])
def test_repeats_that_are_meant_all_run(world, options):
    world.agent(scripted([SEVEN, SEVEN], [SEVEN]), world.refund(**options)).run("go")
    assert world.effects == ["7"] * 3


def test_a_call_that_certainly_failed_may_be_asked_for_again(world):
    def fail_at_first():
        if len(world.effects) == 1:
            raise ToolError("busy")

    outcome = world.agent(scripted([SEVEN], [SEVEN], [SEVEN]), world.refund(fail_at_first)).run("go")
    assert ([it[2] for it in results(outcome)], world.effects) == ([True, False, False], ["7", "7"])


@pytest.mark.parametrize("happened", [True, False])
def test_a_twin_waits_while_the_first_is_unknown(world, happened):
    assert (
        len(world.agent(scripted([SEVEN, SEVEN]), world.refund(time_out)).run("go", run_id="r").unknown) == 1
    )
    agent = world.agent(scripted([SEVEN, SEVEN]), world.refund())
    assert (agent.run(run_id="r").state, world.effects) == ("blocked", ["7"])
    agent.runs.resolve("r", happened=happened)
    assert (agent.run(run_id="r").state, len(world.effects)) == ("completed", 1 if happened else 2)


def test_a_repeat_is_known_after_the_first_has_left_the_context(world):
    def fetch(page: int) -> str:
        return "x" * 400

    replies = iter([SEVEN, *(call("fetch", page=it) for it in range(12)), SEVEN])
    agent = world.agent(
        lambda _: Reply("more", [it] if (it := next(replies, None)) else [], 1),
        world.refund(),
        fetch,
        max_context_tokens=600,
    )
    assert (agent.run("go", run_id="r").state, world.effects) == ("completed", ["7"])
    assert {"compacted", "skipped"} <= {it.kind for it in agent.runs.log("r")}


@pytest.mark.parametrize("after", [[], ["a"]])
def test_two_agents_of_a_run_share_one_payment(world, after):
    refund = world.refund()
    first, second = (Agent(scripted([SEVEN]), [refund]) for _ in range(2))
    outcome = Workflow({"a": Node(first), "b": Node(second, after=after)}, store=world.url).run("go")
    assert (outcome.state, world.effects) == ("completed", ["7"])


def test_two_functions_under_one_name_are_not_repeats(world):
    def pay(account: str, order: str) -> None:
        world.do(account)

    nodes = {it: Node(Agent(scripted([SEVEN]), [tool(partial(pay, it), name="refund")])) for it in "ab"}
    Workflow(nodes, store=world.url).run("go")
    assert sorted(world.effects) == ["a", "b"]


@pytest.mark.parametrize("approved", [True, False])
def test_a_gated_repeat_asks_again_and_says_that_it_is_one(world, approved):
    agent = world.agent(scripted([SEVEN], [SEVEN]), world.refund(approval=True))
    (first,) = agent.run("go", run_id="r").waiting
    agent.runs.approve("r")
    (second,) = agent.run(run_id="r").waiting
    assert (first.repeats, second.repeats, world.effects) == (None, "main:3:call0", ["7"])
    (agent.runs.approve if approved else agent.runs.deny)("r", second.id)
    assert (agent.run(run_id="r").state, len(world.effects)) == ("completed", 1 + approved)


def test_a_call_that_was_denied_is_no_precedent(world):
    agent = world.agent(scripted([SEVEN], [SEVEN]), world.refund(approval=True))
    agent.run("go", run_id="r")
    agent.runs.deny("r")
    assert agent.run(run_id="r").waiting[0].repeats is None


def keyed(world, *errors):
    """The model asks again for whatever it is told has failed."""
    left = iter(errors)

    @tool(effect_class="idempotent-keyed")
    def pay(context: ToolContext) -> str:
        world.do(context.idempotency_key)
        if error := next(left, None):
            error()
        return "paid"

    def model(request):
        last = request.messages[-1]
        return Reply("done") if last.role == "tool" and not last.is_error else Reply("", [call("pay")])

    return world.agent(model, pay)


def decline():
    raise ToolError("connection refused")


def test_a_keyed_call_that_raises_is_sent_again_under_its_key(world):
    outcome = keyed(world, time_out, time_out).run("go")
    assert (outcome.state, len(world.effects), len(set(world.effects))) == ("completed", 3, 1)


@pytest.mark.parametrize("errors", [[time_out] * 3, [time_out, decline]], ids=["always", "and then fails"])
def test_a_keyed_call_that_keeps_raising_is_unknown(world, errors):
    agent = keyed(world, *errors)
    for outcome in (agent.run("go", run_id="r"), agent.run(run_id="r"), agent.runs.status("r")):
        assert (outcome.code, len(world.effects)) == ("reconciliation-required", len(errors))
    agent.runs.resolve("r", happened=False)
    assert (agent.run(run_id="r").state, len(set(world.effects))) == ("completed", 1)


def pay_and_die(world):
    keyed(world, die).run("go", run_id="r")


def test_a_failure_after_a_crash_does_not_speak_for_the_attempt_before_it(world, spawn):
    assert was_killed(spawn(pay_and_die, world))
    outcome = keyed(world, decline).run(run_id="r")
    assert (outcome.code, len(set(world.effects))) == ("reconciliation-required", 1)


def test_not_happened_is_said_of_one_attempt(world):
    agent = world.refunder("7", then=time_out)
    (first,) = agent.run("go", run_id="r").unknown
    agent.runs.resolve("r", first.id, happened=False)
    (second,) = agent.run(run_id="r").unknown
    for name in (None, "7", first.id):
        assert refusal(partial(agent.runs.resolve, "r", name, happened=False)) == "call-ambiguous"
    assert (agent.run(run_id="r").unknown, world.effects) == ([second], ["7", "7"])
    assert agent.runs.resolve("r", second.id, happened=False).state == "not-started"


def test_a_short_ruling_never_falls_on_a_later_call(world):
    agent = world.agent(scripted([SEVEN], [call("refund", order="8")]), world.refund(time_out))
    agent.run("go", run_id="r")
    agent.runs.resolve("r", happened=True)
    (later,) = agent.run(run_id="r").unknown
    for name in (None, "refund"):
        assert refusal(partial(agent.runs.resolve, "r", name, happened=True)) == "call-ambiguous"
    assert agent.runs.status("r").unknown == [later]


@pytest.mark.parametrize(("results_change", "code", "made"), [(True, None, 12), (False, "no_progress", 4)])
def test_the_fuse_counts_only_repeats_that_brought_nothing_new(world, results_change, code, made):
    jobs = count()

    @tool(repeatable=True)
    def next_job() -> str:
        world.do("job")
        return f"job {next(jobs) * results_change}"

    outcome = world.agent(scripted(*[[call("next_job")]] * 12), next_job).run("go")
    assert (outcome.code, len(world.effects)) == (code, made)


def logged(function):
    @wraps(function)
    def wrapper(*arguments, **more):
        return function(*arguments, **more)

    return wrapper


class Bank:
    def __init__(self, world, account):
        self.world, self.account, self.client = world, account, object()

    def refund(self, order: str) -> None:
        self.world.do(self.account)


@pytest.mark.parametrize(
    ("make", "paid"),
    [
        (lambda world, node: logged(world.refund(time.time)), ["7"]),
        (lambda world, node: tool(partial(Bank.refund, Bank(world, "main")), name="refund"), ["main"]),
        (lambda world, node: Bank(world, "main").refund, ["main"]),
        (lambda world, node: Bank(world, node).refund, ["a", "b"]),
    ],
    ids=["wrapped, from a factory", "partials", "instances", "other accounts"],
)
def test_a_tool_that_is_made_for_each_agent_is_one_tool_unless_its_settings_differ(world, make, paid):
    nodes = {it: Node(Agent(scripted([SEVEN]), [make(world, it)])) for it in "ab"}
    assert (Workflow(nodes, store=world.url).run("go").state, sorted(world.effects)) == ("completed", paid)


@pytest.mark.parametrize("default", [None, "now"])
def test_a_repeat_is_known_after_a_deploy_has_changed_the_defaults(world, default):
    def refund(order: str, note: str | None = default) -> None:
        world.do(order)

    def before(order: str, note: str = "then") -> None:
        world.do(order)

    script, email = (
        scripted([SEVEN], [call("email", order="sent")], [SEVEN]),
        world.refund(name="email", approval=True),
    )
    first = world.agent(script, tool(before, name="refund") if default else world.refund(), email)
    first.runs.approve("r", first.run("go", run_id="r").waiting[0].id)
    assert (world.agent(script, refund, email).run(run_id="r").state, world.effects) == (
        "completed",
        ["7", "sent"],
    )


@pytest.mark.parametrize(
    ("error", "state", "attempts"),
    [
        (TimeoutError, "blocked", 1),
        (ConnectionResetError, "blocked", 1),
        (None, "blocked", 1),
        (KeyError, "completed", 2),
    ],
)
def test_a_wrapper_cannot_say_that_nothing_happened_of_a_call_that_got_no_answer(
    world, error, state, attempts
):
    def fail():
        if error:
            raise error

    @wraps(refund := world.refund(fail))
    def friendly(order):
        with suppress(Exception):
            refund(order)
        raise ToolError("Try again.")

    outcome = world.agent(scripted([SEVEN], [SEVEN]), friendly).run("go")
    assert (outcome.state, len(world.effects)) == (state, attempts)
