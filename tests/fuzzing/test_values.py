"""Values come from whole domains, and are made simple again when a history fails."""

from random import Random
from typing import NamedTuple

import pytest

from checker.planting import plant_here
from onceward.adapters.authority import PAIR
from onceward.adapters.authority.scopes import STARTER
from onceward.adapters.scratch import TINY
from onceward.kernel.sizes import SIZES, Sizes
from onceward.model.authority.actions import Execute, Issue, Record, Run
from onceward.model.authority.state import Effect, Operation, Report
from onceward.model.authority.values import Amounts
from onceward.spec import Spec, scenario
from onceward.spec.choosing import Chooser
from onceward.spec.machine import Machine, by_name
from onceward.spec.plan import Plan, jobs_of, run_job
from onceward.spec.shrink import attempt, shrink
from onceward.spec.target import Pair, Target
from onceward.stores.files.backend import FileBackend
from onceward.stores.memory import MemoryBackend
from onceward.stores.sqlite.backend import SqliteBackend
from onceward.tooling.mutants.catalogue import listed
from onceward.tooling.specs import PAIRS, SPECS

STAGED = [Machine(it, scope) for it in SPECS if it.staging for scope in it.fuzz_scopes]


def varied_history(machine, seed, steps=60):
    pick, state, actions = Random(seed).randrange, machine.initial(), []
    chooser = Chooser(machine, pick, varies=True)
    while len(actions) < steps and (choice := chooser.at_random(state, pick)):
        actions.append(choice.action(machine, state))
        assert machine.objection(state, actions[-1]) is None
        state = machine.step(state, actions[-1]).after
    return actions


@pytest.mark.parametrize("machine", STAGED, ids=lambda it: it.name)
def test_whatever_is_drawn_is_possible_and_can_be_saved_as_a_scenario(machine, tmp_path):
    lines = [scenario.Line(it) for it in varied_history(machine, machine.name)]
    (path := tmp_path / "s.yaml").write_text(scenario.dump(scenario.Scenario("", machine, lines)), "utf-8")
    loaded = scenario.load(path, SPECS)
    assert [it.action for it in loaded.lines] == [it.action for it in lines]
    setup_of = machine.spec.staging.setup_of
    assert setup_of(loaded.machine.scope) == setup_of(machine.scope)


@pytest.mark.parametrize("name", ["authority", "driver"])
def test_each_embedded_store_is_fuzzed_with_tiny_sizes_that_do_not_leak(name, monkeypatch):
    pair, seen = PAIRS[name], set()

    def watched(append):
        def note(backend, *arguments):
            seen.add((type(backend).__name__, SIZES == TINY))
            return append(backend, *arguments)

        return note

    for backend in (FileBackend, MemoryBackend, SqliteBackend):
        monkeypatch.setattr(backend, "append", watched(backend.append))
    for scope in pair.spec.fuzz_scopes:
        machine = Machine(pair.spec, scope)
        assert attempt(pair.target(machine, fuzzing=True), varied_history(machine, 1, 20)) is None
    assert seen == {("FileBackend", True), ("MemoryBackend", True), ("SqliteBackend", True)}
    assert Sizes() == SIZES


def test_the_values_of_a_failing_history_are_simplified(monkeypatch):
    plant_here(monkeypatch, next(it for it in listed(in_model=False) if "modified paths" in it.title))
    effect = Effect("x" * 512, "probeable", "\xe9", "y" * 5000, ("src/a.py",), Amounts(tokens=40))
    report = Report(
        "failed", Amounts(tokens=7, commands=2), paths=("src/a.py", "src/../../etc"), cause="code_defect"
    )
    actions = [Issue("A", Operation("start", "a", (effect,))), Run("A"), Execute("A", (report,)), Record("A")]
    target = PAIR.target(by_name(PAIR.spec)["roomy"])
    issue, _, execute, _ = shrink(target, attempt(target, actions)).actions
    ((effect,), (report,)) = issue.operation.effects, execute.reports
    assert (effect, report) == (Effect(effect.id), Report("failed", paths=report.paths))
    assert [len(it) for it in (effect.id, *report.paths)] == [1, 1]


def test_a_run_of_small_scopes_alone_keeps_to_their_values():
    asked = set()

    class Watched(PAIR.adapter):
        def apply(self, action):
            asked.update([action.operation] if isinstance(action, Issue) else [])
            return super().apply(action)

    plan = Plan(lambda: [Pair(PAIR.spec, Watched)], ("fuzz",), scope_names=frozenset({STARTER.name}))
    assert all(run_job(plan, job, bool, None).complete for job in jobs_of(plan))
    assert asked == {it for menu in STARTER.menus.values() for it in menu}


class Pay(NamedTuple):
    account: str
    cents: int


def test_a_users_action_becomes_the_simplest_that_is_enabled_and_still_fails():
    payments = [Pay(account, cents) for account in ("savings", "cash") for cents in range(1000)]
    spec = Spec("bank", initial=0, enabled=lambda paid: payments, step=lambda paid, it: (paid, it.cents))

    class Bank:
        def apply(self, action):
            return action.cents % 256

    target = Target(Machine(spec), Bank)
    assert shrink(target, attempt(target, [Pay("savings", 987)])).actions == [Pay("cash", 256)]
