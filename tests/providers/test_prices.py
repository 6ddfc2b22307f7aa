"""What calls cost in dollars, and what happens under a limit if that is not known."""

from decimal import Decimal

import pytest
from genai_prices import Usage, calc_price

from onceward import Agent, InvalidInput, ModelError, Node, Reply, Workflow
from onceward.stores.memory import MemoryBackend
from providers.dialects import CACHED, INPUT, OUTPUT, TOKENS, Say
from providers.strict_server import TODAYS, at

PRICE = {"input": 0.1, "output": 1, "cache_read": 0.01}
EACH = {"openai": Decimal("0.0000172"), "anthropic": Decimal("0.00001765")}  # Anthropic's writes 5 tokens.


def look(page: int) -> str:
    return "x"


def looking(count):
    return [Say("", [(f"c{it}", "look", {"page": it})]) for it in range(count)]


@at()
def test_a_known_model_is_charged_by_the_table_with_its_cached_tokens(server):
    server.script = [Say("Hi")]
    written = 5 * (server.provider == "anthropic")
    usage = Usage(
        input_tokens=INPUT + CACHED,
        cache_read_tokens=CACHED - written,
        cache_write_tokens=written,
        output_tokens=OUTPUT,
    )
    due = calc_price(usage, TODAYS[server.provider], provider_id=server.provider).total_price
    assert Agent(server.todays_model(), store="memory://").run("Hi").used["usd"] == due > 0


def test_a_stated_price_is_charged_exactly_and_the_limit_stops_the_run(server):
    server.script, each = looking(9), EACH[server.provider]
    outcome = Agent(server.model(price=PRICE), [look], limits={"usd": 3 * each}, store="memory://").run(
        "Read"
    )
    assert (outcome.code, outcome.used["usd"], len(server.requests)) == ("budget-exhausted", 3 * each, 3)


def test_an_unknown_price_is_refused_under_a_limit_before_anything_is_sent(server):
    options = {"limits": {"usd": 1}, "store": MemoryBackend()}
    agent = Agent(server.model(), **options)
    outcome = agent.run("Hi", run_id="r")
    assert (outcome.state, server.headers, outcome.unmetered) == ("blocked", [], 0)
    assert "test-model is not known" in outcome.detail and agent.runs.status("r").detail == outcome.detail
    server.script = [Say("Hi")]
    assert Agent(server.model(price={"input": 0, "output": 0}), **options).run(run_id="r").text == "Hi"


def test_a_refusal_is_charged_and_a_reply_without_usage_is_estimated(server):
    server.script = [Say("No", stop="filtered"), Say("Hi", metered=False)]
    agent = Agent(server.model(price=PRICE), limits={"usd": 1}, store="memory://")
    assert agent.run("Hi", run_id="r").used["usd"] == EACH[server.provider]
    outcome = agent.run(run_id="r")
    assert outcome.used["usd"] > EACH[server.provider] and (outcome.text, outcome.unmetered) == ("Hi", 1)


@at("openai")
def test_calls_side_by_side_reserve_so_that_only_one_passes_the_limit(server):
    server.script = [Say("Hi")] * 6
    nodes = {f"n{it}": Node(Agent(server.model(price=PRICE)), "Go.") for it in range(6)}
    outcome = Workflow(nodes, limits={"usd": EACH["openai"] * 2}, store="memory://").run("")
    assert (outcome.code, outcome.used["tokens"]) == ("budget-exhausted", 2 * TOKENS)


def test_a_function_has_to_say_what_it_cost_only_under_a_limit():
    def run(reply, **limits):
        def model(request):
            if isinstance(reply, Exception):
                raise reply
            return reply

        return Agent(model, limits=limits, store="memory://").run("Hi")

    assert run(Reply("Hi", tokens=5)).text == run(Reply("Hi", tokens=5, usd=0), usd=1).text == "Hi"
    assert run(Reply("Hi", tokens=5, usd=0.1), usd=1).used["usd"] == Decimal("0.1")
    for usd in (None, -1, "free", Decimal("NaN")):
        silent = run(Reply("Hi", tokens=5, usd=usd), usd=1)
        assert (silent.state, silent.used["tokens"], silent.unmetered) == ("blocked", 5, 1)
        assert "Reply(usd=" in silent.detail
    assert run(ModelError("No.", tokens=5), usd=1).unmetered == 1
    assert run(ModelError("No.", tokens=5, usd=0.5), usd=1).used["usd"] == Decimal("0.5")


@at("openai")
@pytest.mark.parametrize(
    "price", [3, {"input": 1}, {"input": 1, "output": -1}, {"input": 1, "output": 1, "x": 1}]
)
def test_a_bad_price_is_refused(server, price):
    with pytest.raises(InvalidInput, match="price"):
        server.model(price=price)
