"""Whatever stands between an agent and a tool, its options hold, and its function is entered once."""

import asyncio
import functools
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import tenacity
from pydantic import validate_call

from agent.support import call, results, scripted
from onceward import InvalidInput, Runs, Tool, ToolContext, ToolError, tool


def logged(function, **how):
    @functools.wraps(function, **how)
    def wrapper(*args, **kwargs):
        return function(*args, **kwargs)

    return wrapper


def threaded(function):
    @functools.wraps(function)
    def wrapper(*args, **kwargs):
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(function, *args, **kwargs).result()

    return wrapper


def awaited(function):
    @functools.wraps(function)
    async def wrapper(*args, **kwargs):
        returned = function(*args, **kwargs)
        return await returned if asyncio.iscoroutine(returned) else returned

    return wrapper


class Counted:
    def __init__(self, function):
        self.function = function
        functools.update_wrapper(self, function)

    def __call__(self, *args, **kwargs):
        return self.function(*args, **kwargs)


class Forwarding:
    def __init__(self, function):
        self._inner = function

    def __getattr__(self, name):
        return getattr(self._inner, name)

    def __call__(self, *args, **kwargs):
        return self._inner(*args, **kwargs)


class Proxy(Forwarding):
    """As `wrapt` makes them."""

    __class__ = property(lambda self: type(self._inner))
    __wrapped__ = property(lambda self: self._inner)


def as_static(function):
    return type("Till", (), {"refund": staticmethod(function)})().refund


retried = tenacity.retry(stop=tenacity.stop_after_attempt(3))
WRAPPERS = {
    "wraps": logged,
    "wraps without attributes": functools.partial(logged, updated=()),
    "tenacity": retried,
    "partial": functools.partial,
    "lru_cache": functools.lru_cache,
    "staticmethod": staticmethod,
    "a static method of an instance": as_static,
    "a class": Counted,
    "an object that forwards attributes": Forwarding,
    "a proxy": Proxy,
    "validate_call": lambda function: validate_call(logged(function)),
    "a thread": threaded,
    "async": awaited,
    "stacked": lambda function: logged(functools.partial(retried(Counted(function)))),
    "tool over a wrapper": lambda function: tool(logged(function)),
    "a tool between wrappers": lambda function: logged(tool(functools.partial(function))),
}
each_wrapper = pytest.mark.parametrize("wrap", WRAPPERS.values(), ids=WRAPPERS)


def approve_and_resume(world, agent):
    waiting = agent.run("go", run_id="r")
    assert (waiting.state, world.effects) == ("waiting", [])
    with Runs(world.url) as runs:
        runs.approve("r", waiting.waiting[0].id)
    return agent.run("go", run_id="r")


@each_wrapper
def test_a_wrapped_tool_waits_for_approval_and_then_runs_once(world, wrap):
    agent = world.agent(scripted([call("refund", order="7")]), wrap(world.refund(approval=True)))
    assert (approve_and_resume(world, agent).text, world.effects) == ("refunded 7", ["7"])


@each_wrapper
def test_every_option_survives_wrapping(world, wrap):
    options = {"name": "pay", "description": "Pays.", "approval": True, "repeatable": True}
    options |= {"reserve": {"commands": 1}, "probe": lambda order: True, "effect_class": "probeable"}
    outer = Tool(wrap(world.refund(**options)))
    assert {name: getattr(outer, name) for name in options} == options
    assert list(outer.parameters["properties"]) == ["order"]


def test_the_code_of_a_proxy_runs(world):
    class Denying(Proxy):
        def __call__(self, *args, **kwargs):
            raise ToolError("Not allowed.")

    outcome = world.agent(scripted([call("refund", order="7")]), Denying(world.refund())).run("go")
    assert (outcome.text, world.effects) == ("Not allowed.", [])


def till(world):
    gated = tool(approval=True, name="refund")

    class Till:
        @gated
        def method(self, order: str):
            world.do(f"{type(self).__name__} {order}")

        @logged
        @gated
        def wrapped(self, order: str):
            world.do(f"{type(self).__name__} {order}")

        @gated
        def _from(self, account: str, order: str):
            world.do(f"{account} {order}")

        partly = functools.partialmethod(_from, "Till")
        by_keyword = functools.partialmethod(_from, account="Till")

        @classmethod
        @gated
        def class_over(cls, order: str):
            world.do(f"{cls.__name__} {order}")

        @gated
        @classmethod
        def class_under(cls, order: str):
            world.do(f"{cls.__name__} {order}")

        @gated
        @staticmethod
        def static_under(order: str):
            world.do(f"Till {order}")

        @gated
        def __call__(self, order: str):
            world.do(f"Till {order}")

    return Till


METHODS = ["method", "wrapped", "partly", "by_keyword", "class_over", "class_under", "static_under", None]


@pytest.mark.parametrize("name", METHODS)
def test_a_method_is_bound_and_gated(world, name):
    instance = till(world)()
    agent = world.agent(scripted([call("refund", order="7")]), getattr(instance, name) if name else instance)
    assert (approve_and_resume(world, agent).state, world.effects) == ("completed", ["Till 7"])


@pytest.mark.parametrize("name", ["class_over", "class_under", "static_under"])
def test_a_class_method_needs_no_instance(world, name):
    agent = world.agent(scripted([call("refund", order="7")]), getattr(till(world), name))
    assert (approve_and_resume(world, agent).state, world.effects) == ("completed", ["Till 7"])


@pytest.mark.parametrize("name", ["method", "wrapped", "partly"])
def test_a_method_without_its_instance_is_refused(world, name):
    unbound = getattr(till(world), name)
    with pytest.raises(InvalidInput, match="from an instance"):
        world.agent(scripted([call("refund", order="7")]), unbound).run("go")
    with pytest.raises(ToolError, match="from an instance"):
        Tool(unbound).invoke({"order": "7"}, ToolContext("key"))


def test_what_a_partial_binds_is_hidden_and_fixed_for_the_probe_too():
    @tool(probe=lambda user, cents, account: (user, cents, account))
    def transfer(user: str, cents: int, account: str = "own"):
        """Transfer.

        Args:
            account: Whose money.
        """
        return user, cents, account

    bound = Tool(logged(functools.partial(transfer, "ann", account="acct-1")))
    assert (bound.description, list(bound.parameters["properties"])) == ("Transfer.", ["cents"])
    with pytest.raises(ToolError, match="account: no such argument"):
        bound.check({"cents": 9, "account": "acct-2"})
    assert bound.with_defaults({"cents": 9}) == {"cents": 9}
    for invoke in (bound.invoke, bound.invoke_probe):
        assert invoke(bound.check({"cents": 9}), ToolContext("key")) == ("ann", 9, "acct-1")


def bare(function):
    def wrapper(order: str):
        return function(order)

    return wrapper


class Holder:
    def __init__(self, function):
        self.function = function

    def __call__(self, order: str):
        return self.function(order)


def apply(function, order: str):
    return function(order)


@pytest.mark.parametrize("hide", [bare, Holder, lambda function: functools.partial(apply, function)])
def test_a_wrapper_that_would_hide_an_approval_is_refused(world, hide):
    hidden = hide(world.refund(approval=True))
    with pytest.raises(InvalidInput, match="would hide that it needs approval"):
        tool(hidden, name="refund")
    agent = world.agent(scripted([call("refund", order="7")]), tool(hidden, name="refund", approval=True))
    assert (approve_and_resume(world, agent).text, world.effects) == ("refunded 7", ["7"])


def callers(refund):
    registry = {"refund": refund}

    def swallowing(order: str):
        with suppress(Exception):
            registry["refund"](order)
        return "Refunded."

    async def in_a_task(order: str):
        async def later():
            return registry["refund"](order)

        async with asyncio.TaskGroup() as group:
            group.create_task(later())

    async def in_an_executor(order: str):
        return await asyncio.get_running_loop().run_in_executor(None, refund, order)

    def retrying(order: str):
        return tenacity.retry(registry["refund"])(order)  # It would never stop.

    return {
        "a lambda": lambda order: refund(order),
        "swallowing": swallowing,
        "in a task": in_a_task,
        "in an executor": in_an_executor,
        "retrying": retrying,
    }


@pytest.mark.parametrize("how", callers(None))
def test_one_tool_cannot_enter_another_that_nobody_approved(world, how):
    refund = world.refund(approval=True)
    outer = tool(callers(refund)[how], name="help")
    outcome = world.agent(scripted([call("help", order="7")]), outer).run("go")
    assert (outcome.code, world.effects) == ("reconciliation-required", [])
    assert (refund("8"), world.effects) == ("refunded 8", ["8"])


def test_an_approval_covers_no_other_tool(world):
    refund = world.refund(approval=True)
    outer = tool(lambda order: refund(order), name="close", approval=True)
    outcome = approve_and_resume(world, world.agent(scripted([call("close", order="7")]), outer))
    assert (outcome.state, world.effects) == ("blocked", [])


def test_a_probe_cannot_enter_a_gated_tool(world):
    refund = world.refund(approval=True, probe=lambda order: refund(order))
    with pytest.raises(Exception, match="needs approval"):
        refund.invoke_probe({"order": "7"}, ToolContext("key"))
    assert world.effects == []


def failing(*errors):
    left = list(errors)

    def then():
        if left:
            raise left.pop(0)

    return then


RETRIES = {
    "tenacity": retried,
    "without end": tenacity.retry,
    "async": lambda function: retried(awaited(function)),
    "around a thread": lambda function: retried(threaded(function)),
    "in another tool": lambda refund: tool(lambda order: retried(refund)(order), name="refund"),
}


@pytest.mark.parametrize("wrap", RETRIES.values(), ids=RETRIES)
def test_a_retry_never_follows_an_ambiguous_exception(world, wrap):
    refund = wrap(world.refund(failing(TimeoutError())))
    outcome = world.agent(scripted([call("refund", order="7")]), refund).run("go")
    assert (outcome.code, world.effects) == ("reconciliation-required", ["7"])


@pytest.mark.parametrize("wrap", RETRIES.values(), ids=RETRIES)
@pytest.mark.parametrize(
    ("error", "options"), [(ToolError("Busy."), {}), (TimeoutError(), {"effect_class": "idempotent-keyed"})]
)
def test_a_harmless_retry_is_made(world, wrap, error, options):
    refund = wrap(world.refund(failing(error), **options))
    outcome = world.agent(scripted([call("refund", order="7")]), refund).run("go")
    assert (outcome.text, world.effects) == ("refunded 7", ["7", "7"])


@pytest.mark.parametrize(("error", "entered"), [(TimeoutError(), 1), (ToolError("Busy."), 2)])
def test_an_async_tool_is_judged_by_how_its_coroutine_ends(world, error, entered):
    then = failing(error)

    @retried
    @awaited
    @tool
    async def refund(order: str):
        world.do(order)
        then()

    world.agent(scripted([call("refund", order="7")]), refund).run("go")
    assert world.effects == ["7"] * entered


def test_a_retry_never_follows_a_success(world):
    again = tenacity.retry(retry=tenacity.retry_if_result(bool), stop=tenacity.stop_after_attempt(3))
    outcome = world.agent(scripted([call("refund", order="7")]), again(world.refund())).run("go")
    assert (outcome.state, world.effects) == ("blocked", ["7"])


def test_a_tool_may_use_others_and_itself_as_helpers(world):
    refund = world.refund()

    @tool
    def refund_all(orders: list[str]):
        return [refund(orders[0]), *refund_all(orders[1:])] if orders else []

    outcome = world.agent(scripted([call("refund_all", orders=["7", "8"])]), refund_all).run("go")
    assert (outcome.text, world.effects) == ('["refunded 7","refunded 8"]', ["7", "8"])


def test_a_helper_s_refusal_does_not_deny_the_work_before_it(world):
    @tool
    def refund(order: str):
        if order == "closed":
            raise ToolError("Closed.")
        world.do(order)

    def refund_all(orders: list[str]):
        return [refund(order) for order in orders]

    def run(*orders):
        return world.agent(scripted([call("refund_all", orders=list(orders))]), refund_all).run("go")

    assert (run("closed", "7").text, world.effects) == ("Closed.", [])
    assert (run("7", "closed").code, world.effects) == ("reconciliation-required", ["7"])


def test_parallel_calls_of_one_wrapped_tool_each_run(world):
    calls = [call("refund", order, order=order) for order in "123456"]
    outcome = world.agent(scripted(calls), retried(threaded(world.refund()))).run("go")
    assert (outcome.state, sorted(world.effects)) == ("completed", list("123456"))


def test_arguments_that_python_refuses_have_not_happened(world):
    def mistaken(function):
        return functools.wraps(function)(lambda order: function(order, "extra"))

    def narrow(function):
        return functools.wraps(function)(lambda: None)

    for wrap in (mistaken, narrow):
        outcome = world.agent(scripted([call("refund", order="7")]), wrap(world.refund())).run("go")
        assert results(outcome) == [("refund", "refund could not be called with these arguments.", True)]
    assert world.effects == []


def test_a_type_error_inside_a_tool_leaves_it_in_doubt(world):
    outcome = world.refunder("7", then=failing(TypeError())).run("go")
    assert (outcome.code, world.effects) == ("reconciliation-required", ["7"])


def test_a_retry_never_follows_a_failure_halfway(world):
    hold, ship = world.refund(name="hold"), world.refund(failing(ToolError("Busy.")), name="ship")

    @retried
    @tool
    def fulfil(order: str):
        world.do("paid")
        hold("held")
        ship("not shipped")

    outcome = world.agent(scripted([call("fulfil", order="7")]), fulfil).run("go")
    assert (outcome.code, world.effects) == ("reconciliation-required", ["paid", "held", "not shipped"])
