"""`key=`: once across all runs, and one call with a guarded function of the same name."""

import asyncio
import functools
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import BaseModel

from agent.support import call, die, results, scripted, was_killed
from onceward import (
    Guard,
    Happened,
    Image,
    InDoubt,
    InvalidInput,
    Refused,
    Reply,
    ToolContext,
    ToolError,
    tool,
)
from stores.legible import legible
from stores.support import wait_until

AGAIN = "Not run again: this same call has already run. Its result was:\n"


class Receipt(BaseModel):
    order: str
    cents: int


def paying(world, then=lambda: None):
    def pay(order: str, cents: int, currency: str = "USD") -> Receipt:
        world.do(f"{order} {cents}")
        then()
        return Receipt(order=order, cents=cents)

    return pay


def payer(world, cents=900, then=lambda: None, **options):
    pay = tool(paying(world, then), **{"key": lambda order: order, **options})
    return world.agent(scripted([call("pay", order="7", cents=cents)]), pay, name="payer")


def lose_the_line():
    raise TimeoutError


def key_of(agent, run_id):
    return next(it.data["key"] for it in agent.runs.log(run_id) if it.kind == "keyed")


def test_another_run_gets_the_first_result_and_other_arguments_are_refused(each_world):
    assert payer(each_world).run("Go").text == '{"order":"7","cents":900}'
    assert asyncio.run(payer(each_world).arun("Go")).text == AGAIN + '{"order":"7","cents":900}'
    ((_, text, is_error),) = results(payer(each_world, 950).run("Go"))
    assert "other arguments" in text and is_error and each_world.effects == ["7 900"]


def test_runs_that_race_make_one_call(each_world):
    with ThreadPoolExecutor(4) as pool:
        agent = payer(each_world, then=lambda: each_world.wait_at("bank"))
        racing = [pool.submit(agent.run, "Go", run_id=f"r{it}") for it in range(4)]
        wait_until(lambda: len(agent.runs.ids()) == 4 and each_world.effects, "all four runs")
        each_world.open("bank")
    assert sorted(it.result().text.startswith(AGAIN) for it in racing) == [False, True, True, True]
    assert each_world.effects == ["7 900"]


@pytest.mark.parametrize("tool_is_first", [True, False])
def test_a_tool_and_a_guarded_function_are_one_call(world, tool_is_first):
    with Guard(world.url) as guard:
        pay = guard.once(paying(world), key=lambda order: order)
        if tool_is_first:
            payer(world).run("Go")
        assert pay("7", 900, "USD") == Receipt(order="7", cents=900)
        assert payer(world).run("Go").text == AGAIN + '{"order":"7","cents":900}'
    assert world.effects == ["7 900"]


def dies_paying(world):
    payer(world, then=die).run("Go", run_id="first")


@pytest.mark.parametrize("happened", [True, False])
@pytest.mark.parametrize("through", ["first", "second", "guard"])
def test_one_ruling_lets_every_run_go_on(world, spawn, through, happened):
    assert was_killed(spawn(dies_paying, world))
    agent = payer(world)
    assert [agent.run("Go", run_id=it).code for it in ("second", "first")] == ["reconciliation-required"] * 2
    with Guard(world.url) as guard:
        with pytest.raises(InDoubt) as raised:
            guard.once(paying(world), key=lambda order: order)("7", 900)
        assert world.effects == ["7 900"]
        result = "Paid." if happened else None
        if through == "guard":
            guard.resolve(
                raised.value.id, happened=happened, result=result and Receipt(order="Paid.", cents=1)
            )
        else:
            agent.runs.resolve(through, happened=happened, value=result, by="li")
    for run_id in ("first", "second"):
        assert [it.state for it in agent.runs.status(run_id).calls] == [
            "completed" if happened else "not-started"
        ]
    for run_id in ("first", "second"):
        assert ("Paid." if happened else "900") in agent.run(run_id=run_id).text
    assert world.effects == ["7 900"] * (2 - happened)


def test_a_ruling_on_an_earlier_attempt_is_refused_whichever_run_made_the_next(world):
    agent = payer(world, then=lose_the_line)
    (seen,), _ = agent.run("Go", run_id="a").unknown, agent.run("Go", run_id="b")
    assert seen.error == "TimeoutError"
    agent.runs.resolve("b", happened=False)
    agent.run(run_id="b")
    for name in (None, seen.id, seen.call_id):
        with pytest.raises(Refused, match="call-ambiguous"):
            agent.runs.resolve("a", name, happened=False)
    agent.runs.resolve("a", agent.runs.status("a").unknown[0].id, happened=True)
    assert [agent.run(run_id=it).state for it in "ab"] == ["completed"] * 2 and len(world.effects) == 2


def test_a_cancelled_run_can_still_settle_its_key(world):
    payer(world, then=lose_the_line).run("Go", run_id="a")
    agent = payer(world)
    assert agent.runs.cancel("a").unknown[0].needs_ruling and agent.run("Go", run_id="b").state == "blocked"
    assert agent.runs.resolve("a", happened=True, value="Paid.").state == "completed"
    assert agent.run(run_id="b").text == AGAIN + "Paid." and world.effects == ["7 900"]


def test_a_refusal_frees_the_key(world):
    def refuse():
        raise ToolError("The card has expired.")

    assert payer(world, then=refuse).run("Go").text == "The card has expired."
    assert "950" in payer(world, 950).run("Go").text


def test_a_call_in_doubt_keeps_its_key_across_a_deploy(world):
    payer(world, then=lose_the_line).run("Go", run_id="r")
    for key in (lambda cents: cents, None):
        assert payer(world, key=key).run(run_id="r").state == "blocked"
    assert world.effects == ["7 900"]


def test_a_deploy_that_changes_the_class_of_a_call_in_doubt_is_refused_until_it_is_put_back(world):
    probed = {"probe": lambda **arguments: Happened("Found.")}
    payer(world, then=lose_the_line, **probed).run("Go", run_id="r")
    with pytest.raises(Refused, match=r"run-mismatch.*probeable tool pay"):
        payer(world, effect_class="idempotent-keyed").run(run_id="r")
    assert payer(world, **probed).run(run_id="r").text.endswith("Found.")
    assert world.effects == ["7 900"]


def test_the_key_goes_by_what_an_approver_let_run(world):
    agent = payer(world, approval=True)
    agent.run("Go", run_id="r")
    agent.runs.approve("r", arguments={"order": "8", "cents": 5})
    agent.run(run_id="r"), payer(world).run("Go")
    with Guard(world.url) as guard:
        assert guard.once(paying(world), key=lambda order: order)("8", 5).cents == 5
    assert world.effects == ["8 5", "7 900"]


def test_another_runs_probe_settles_it(world):
    options = {"probe": lambda **arguments: Happened("Found.")}
    payer(world, then=lose_the_line, **options).run("Go", run_id="a")
    assert [payer(world, **options).run("Go", run_id=it).text[-6:] for it in "ba"] == ["Found."] * 2
    assert world.effects == ["7 900"]


def test_the_idempotency_key_is_the_same_in_every_run(world, monkeypatch):
    monkeypatch.setattr("onceward.agent.hosts.invoking.RETRY_PAUSES", ())

    @tool(key=lambda context: context.deps, effect_class="idempotent-keyed")
    def pay(context: ToolContext) -> None:
        world.do(context.idempotency_key)
        context.report_usage(tokens=7)
        lose_the_line()

    agent = world.agent(scripted([call("pay")]), pay)
    assert [agent.run("Go", run_id=it, deps="7").used["tokens"] for it in "ab"] == [17, 10]
    agent.runs.resolve("a", happened=False)
    agent.run(run_id="b")
    assert len(world.effects) == 2 and len(set(world.effects)) == 1


def test_a_late_result_reaches_every_run(world):
    agent = payer(world, then=lambda: world.wait_at("bank"), timeout=0.01)
    assert agent.run("Go", run_id="a").state == "blocked"
    with pytest.raises(Refused, match="effect-in-flight"):
        agent.runs.resolve("a", happened=False)
    world.open("bank")
    wait_until(lambda: not agent.runs.status("a").unknown, "the late result")
    assert all("900" in payer(world).run("Go", run_id=it).text for it in "ab") and len(world.effects) == 1


def test_an_image_is_part_of_the_first_result(world):
    image = Image(b"\x89PNG\r\n\x1a\n")
    agent = world.agent(scripted([call("label")]), tool(lambda: [image], name="label", key=lambda: 1))
    assert [list(agent.run("Go").messages[2].images) for _ in "ab"] == [[image]] * 2


@pytest.mark.parametrize("key", [lambda: None, lambda: "", lambda: 1 / 0, lambda: threading.Lock()])
def test_a_call_whose_key_cannot_be_told_is_not_made(world, key):
    ((_, text, is_error),) = results(payer(world, key=key).run("Go"))
    assert text.startswith("Not run") and is_error and world.effects == []


def test_no_wrapper_or_other_tool_gets_round_a_key(world):
    pay = tool(paying(world), key=lambda order: order)
    wrapped = functools.wraps(pay)(lambda **arguments: pay(**arguments))
    for _ in "ab":
        world.agent(scripted([call("pay", order="7", cents=1)]), wrapped).run("Go")
    helper = tool(lambda: pay("7", 1), name="helper")
    assert world.agent(scripted([call("helper")]), helper).run("Go").state == "blocked"
    assert world.effects == ["7 1"]


def test_a_key_on_a_function_that_is_guarded_by_it_does_not_wait_for_itself(world):
    with Guard(world.url) as guard:
        pay = tool(guard.once(paying(world), key=lambda order: order), key=lambda order: order)
        assert world.agent(scripted([call("pay", order="7", cents=1)]), pay).run("Go").state == "blocked"


@pytest.mark.parametrize("options", [{"key": "order"}, {"repeatable": True}, {"effect_class": "pure"}])
def test_a_key_that_makes_no_sense_is_refused(world, options):
    with pytest.raises(InvalidInput, match="key"):
        payer(world, **options)


def test_a_server_takes_up_a_run_whose_key_was_settled_elsewhere(world):
    payer(world, then=lose_the_line).run("Go", run_id="a")
    agent, stop = payer(world), threading.Event()
    agent.run("Go", run_id="b")
    with Guard(world.url) as guard, ThreadPoolExecutor() as pool:
        guard.resolve(key_of(agent, "b"), happened=False)
        assert agent.runs.ids(state="ready") == ["a", "b"]
        served = pool.submit(agent.serve, stop=stop)
        try:
            wait_until(lambda: agent.runs.ids(state="completed") == ["a", "b"], "both runs")
        finally:
            stop.set(), served.result()
    assert world.effects == ["7 900"] * 2


def test_erasing_a_run_erases_the_calls_that_it_made_and_their_keys_stay_taken(each_world, tmp_path):
    def agent(address):
        ship = tool(lambda to: each_world.do("shipped") or f"to {to}", name="ship", key=lambda: "order 7")
        return each_world.agent(scripted([call("ship", to=address)]), ship)

    def holders():
        return [
            it for it in tmp_path.rglob("*") if it.is_file() and b"Elm Street" in legible(it.read_bytes())
        ]

    for run_id in ("maker", "reader", "last"):
        agent("1 Elm Street").run("Go", run_id=run_id)
    runs = agent("").runs
    key = key_of(agent(""), "maker")
    runs.delete("reader", "last")
    with Guard(each_world.url) as guard:
        assert guard.status(key).result == "to 1 Elm Street"
        assert holders() or each_world.url.startswith("postgres")
        runs.delete("maker")
        with pytest.raises(Refused, match="erased"):
            guard.status(key)
    ((_, text, is_error),) = results(agent("2 Oak Street").run("Go"))
    assert "erased" in text and is_error and each_world.effects == ["shipped"] and holders() == []


def test_a_key_that_is_in_doubt_or_free_is_not_erased_by_accident(world):
    def refuse():
        raise ToolError("The card has expired.")

    payer(world, then=refuse).run("Go", run_id="a")
    agent = payer(world, then=lose_the_line)
    assert "may be made again" in agent.runs.prune(0, dry_run=False).passed_over["a"]
    agent.run("Go", run_id="b"), agent.run("Go", run_id="c")
    with pytest.raises(Refused, match="reconciliation-required"):
        agent.runs.delete("a")
    agent.runs.resolve("b", happened=True)
    agent.runs.delete("a", "b")
    assert "erased" in agent.run(run_id="c").text and len(world.effects) == 2


def test_a_thread_asks_the_key_about_a_call_that_an_earlier_turn_left_in_doubt(world):
    payer(world, then=lose_the_line).run("Go", run_id="a", thread="alice")
    agent = world.agent(
        lambda request: Reply(
            "Done.", [call("pay", order="7", cents=900)] * (request.messages[-1].role == "user"), 1
        ),
        tool(paying(world), key=lambda order: order),
    )
    agent.runs.cancel("a")
    with Guard(world.url) as guard:
        guard.resolve(key_of(agent, "a"), happened=False)
    assert agent.run("Again", thread="alice").state == "completed" and world.effects == ["7 900"] * 2
