"""A ruling that one run of an effect did not happen never clears a later run (EFFECT-4)."""

import json
from contextlib import closing

import pytest
from typer.testing import CliRunner

from agent.support import World, call, scripted
from checker.planting import plant_here
from onceward import Effect, Failed, InvalidInput, Kernel, Operation, Refused, tool
from onceward.cli.app import app
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit
from onceward.tooling.mutants.catalogue import Edit, Mutant


class Bank:
    """Every request times out. Only the first is lost on its way, and the ledger is outside the store."""

    def __init__(self, world):
        self.world, self.requests = world, 0

    def pay(self, effect):
        self.requests += 1
        if self.requests > 1:
            self.world.do("paid")
        raise TimeoutError

    def has_paid(self, effect):
        return bool(self.world.effects)


@pytest.fixture
def bank(local_url, tmp_path):
    return Bank(World(local_url, tmp_path))


@pytest.fixture
def kernel(bank):
    with Kernel.open(bank.world.url, executor=bank.pay, probe=bank.has_paid) as kernel:
        kernel.create("s", nodes={"a": {}, "b": {}})
        yield kernel


def do(kernel, operation):
    return kernel.run(operation, kernel.issue_permit("s", operation))


def payment(effect_class):
    return Operation("start", node="a", effects=[Effect("x", "pay", effect_class=effect_class)])


def ruling(happened=False, **arguments):
    return Operation("decide", node="a", effect_id="x", happened=happened, **arguments)


def refusal(action):
    with pytest.raises(Refused) as raised:
        action()
    return raised.value.code


def disagreement(bank):
    with closing(open_backend(bank.world.url)) as backend:
        return audit(backend).disagreement


def onceward(bank, *words):
    return CliRunner().invoke(app, [*words, "--store", bank.world.url], catch_exceptions=False).output


def test_a_permit_from_before_a_probe_does_not_clear_the_run_that_the_probe_let_start(kernel, bank):
    do(kernel, pay := payment("probeable"))
    permit = kernel.issue_permit("s", ruling())
    do(kernel, pay)
    late = kernel.run(ruling(), permit.to_json())
    paid = do(kernel, pay)
    assert bank.world.effects == ["paid"]
    assert (late.code, late.operation_receipt, paid.outcome) == ("stale-ruling", None, "advanced")
    assert disagreement(bank) is None


def test_audit_finds_a_ruling_that_cleared_a_later_run(kernel, bank, monkeypatch):
    do(kernel, pay := payment("probeable"))
    permit = kernel.issue_permit("s", ruling())
    do(kernel, pay)
    with monkeypatch.context() as patch:
        plant_here(patch, Mutant("", (Edit("kernel/authority/rulings.py", "== run):", "<= run):"),)))
        assert kernel.run(ruling(), permit).outcome == "advanced"
    assert "EFFECT-4" in disagreement(bank).rules


def test_a_ruling_that_it_happened_holds_whichever_run_it_was_about(kernel):
    do(kernel, pay := payment("probeable"))
    happened = ruling(True, value="ch_1", run=kernel.status("s").effects["x"].run)
    permit = kernel.issue_permit("s", happened)
    do(kernel, pay)
    assert kernel.run(happened, permit).outcome == "advanced"
    assert do(kernel, pay).values == {"x": "ch_1"}


def test_the_slower_of_two_operators_is_not_told_to_retry_and_the_faster_can_replay(kernel, bank):
    do(kernel, pay := payment("irreversible"))
    faster, slower = (kernel.issue_permit("s", ruling()) for _ in range(2))
    first = kernel.run(ruling(), faster)
    do(kernel, pay)
    assert kernel.run(ruling(), slower).code == "stale-ruling"
    assert kernel.run(ruling(), faster) == first
    assert refusal(lambda: do(kernel, pay)) == "reconciliation-required"
    assert bank.world.effects == ["paid"]


def test_a_ruling_that_names_its_run_outlasts_other_commits_but_not_another_run(kernel, bank):
    do(kernel, pay := payment("irreversible"))
    about_the_first = ruling(run=kernel.status("s").effects["x"].run)
    do(kernel, Operation("start", node="b"))
    assert do(kernel, about_the_first).outcome == "advanced"
    assert kernel.status("s").effects["x"].run is None
    do(kernel, pay)
    assert refusal(lambda: do(kernel, about_the_first)) == "stale-ruling"
    assert kernel.run(about_the_first, kernel.issue_permit("s", ruling())).code == "stale-ruling"
    assert do(kernel, ruling(run=kernel.status("s").effects["x"].run)).outcome == "advanced"
    assert disagreement(bank) is None


@pytest.mark.parametrize("run", ["1", 1.0, True])
def test_a_run_is_named_by_its_number(run):
    with pytest.raises(InvalidInput, match="run must be the `run` that `status` shows"):
        ruling(run=run)


def test_a_command_that_is_typed_twice_clears_one_run_of_a_subjects_effect(kernel, bank):
    do(kernel, pay := payment("irreversible"))
    onceward(bank, "resolve", "s", "x", "--not-happened")
    do(kernel, pay)
    (shown,) = json.loads(onceward(bank, "status", "s", "--json"))["unknown"]
    for name in (["x"], []):
        assert f"resolve s {shown['id']} --not-happened" in onceward(
            bank, "resolve", "s", *name, "--not-happened"
        )
    assert refusal(lambda: do(kernel, pay)) == "reconciliation-required"

    onceward(bank, "resolve", "s", shown["id"], "--not-happened")
    do(kernel, pay)
    assert "not-unknown" in onceward(bank, "resolve", "s", shown["id"], "--not-happened")
    onceward(bank, "resolve", "s", "x", "--happened")
    assert kernel.status("s").effects["x"].status == "completed"


def test_a_run_that_follows_a_failure_has_an_id_of_its_own(kernel, bank):
    with Kernel.open(bank.world.url, executor=lambda effect: Failed("declined", {})) as declining:
        do(declining, pay := payment("irreversible"))
    do(kernel, Operation("recover", node="a"))
    do(kernel, pay)
    assert "call-ambiguous" in onceward(bank, "resolve", "s", "x", "--not-happened")


def test_an_agents_call_has_a_new_id_once_a_probe_has_let_it_run_again(bank):
    @tool(probe=lambda order: bank.has_paid(order))
    def pay(order: str) -> str:
        return bank.pay(order)

    agent = bank.world.agent(scripted([call("pay", order="7")]), pay)
    (first,), (second,) = (agent.run("go", run_id="r").unknown for _ in range(2))
    assert second.id == f"{first.id}:try2"
    for name in (first.id, first.call_id, None):
        assert refusal(lambda: agent.runs.resolve("r", name, happened=False)) == "call-ambiguous"  # noqa: B023
    assert (agent.run(run_id="r").state, bank.world.effects) == ("completed", ["paid"])
