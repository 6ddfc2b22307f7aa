"""A trace of the authority shows all that was asked, and replays whatever the kernel has."""

import attrs
import pytest

from onceward.adapters.authority import PAIR, SPEC, scopes, translation
from onceward.kernel.errors import InvalidInput
from onceward.model.authority import actions, state
from onceward.model.authority.transitions import budgets
from onceward.model.authority.values import Amounts, Table
from onceward.spec import explore
from onceward.spec.machine import Machine
from onceward.spec.playback import play
from onceward.spec.scenario import ScenarioError, load

# A value for each field that is not its default.
SAMPLES = {
    state.Operation("start", "a"): {
        "effects": (state.Effect("x"),), "together": True, "causes": ("code_defect",), "effect_id": "x",
        "scope": state.RepairScope(("a",)), "nodes": (state.NewNode("c"),), "happened": True, "value": "",
        "graph": state.Graph(Table()), "claims": (Table(a="b"),), "requires": ("change",), "node": "b",
    },
    state.Effect("x"): {
        "effect_class": "pure", "kind": "k", "payload": "p", "paths": ("a",), "reserve": Amounts(tokens=1),
    },
    state.NewNode("c"): {"limits": Table(turns=1), "allowed_paths": ()},
    state.RepairScope(("a",)): {"allowed_paths": ("a",)},
    state.Graph(Table()): {"source": "git", "candidate_id": "7"},
    state.Report("done"): {
        "usage": Amounts(tokens=1), "value": "", "paths": ("a",), "advanced": False, "cause": "code_defect",
    },
}  # fmt: skip


def in_a_table(value):
    machine = Machine(SPEC, scopes.STARTER)
    world, start = machine.initial(), state.Operation("start", "a", (state.Effect("x"),))
    holders = {"Effect": "effects", "NewNode": "nodes", "RepairScope": "scope", "Graph": "graph"}
    if isinstance(value, state.Report):
        for action in (actions.Issue("A", start), actions.Run("A")):
            world = machine.step(world, action).after
        return machine.describe(machine.step(world, actions.Execute("A", (value,))))[1]
    if field := holders.get(type(value).__name__):
        value = attrs.evolve(start, **{field: (value,) if field.endswith("s") else value})
    return machine.describe(machine.step(world, actions.Issue("A", value)))[1]


@pytest.mark.parametrize("plain", SAMPLES, ids=lambda it: type(it).__name__)
def test_a_table_shows_every_argument_and_any_new_one(plain):
    shown = [in_a_table(attrs.evolve(plain, **{name: it})) for name, it in SAMPLES[plain].items()]
    assert len({in_a_table(plain), *shown}) == len(shown) + 1
    newer = attrs.make_class(
        type(plain).__name__, {"urgency": attrs.field(default=0)}, (type(plain),), frozen=True
    )
    assert "urgency 7" in in_a_table(newer(**attrs.asdict(plain, recurse=False), urgency=7))


def replayed(tmp_path, violation, spec, pair=None):
    (path := tmp_path / "t.yaml").write_text(violation.trace)
    return play(load(path, [spec]), pair, lenient=True).violation


def never_starts(scope, world, action):
    after, answer = SPEC.step(scope, world, action)
    return (world, answer) if answer.calls else (after, answer)


def test_the_model_alone_replays_a_dimension_that_the_kernel_lacks(tmp_path, monkeypatch):
    monkeypatch.setitem(budgets.DIMENSIONS, "dollars", ("subject", 50))
    paying = scopes.on("a", "start", state.Effect("x", reserve=Amounts(dollars=1)))
    scope = actions.Scope("pay", scopes.two_nodes(), Table(A=(paying,)), limits=Table(dollars=5))
    spec = attrs.evolve(SPEC, scopes=[scope], step=never_starts)
    found = explore(spec).violation
    assert "setup:" in found.trace and replayed(tmp_path, found, spec).rules == found.rules != []


def test_a_trace_names_its_scope_if_a_set_up_cannot_say_all_of_it(tmp_path):
    def step(scope, *rest):
        return (SPEC.step if scope.asks_status else never_starts)(scope, *rest)

    spec = attrs.evolve(SPEC, scopes=[scopes.STARTER], step=step)
    found = explore(spec).violation
    assert "scope: starter" in found.trace and replayed(tmp_path, found, spec).rules == found.rules != []


def test_a_kernel_that_turns_a_sound_input_down_is_at_fault_in_a_replay_too(tmp_path, monkeypatch):
    def refuse(operation):
        raise InvalidInput("invalid-argument", "no")

    monkeypatch.setattr(translation, "kernel_operation", refuse)
    found = explore(attrs.evolve(SPEC, scopes=[scopes.STARTER]), PAIR.adapter).violation
    assert replayed(tmp_path, found, SPEC, PAIR).rules == found.rules == ["LIFE-5"]
    with pytest.raises(ScenarioError, match="cannot Issue: no"):  # By hand, it is more likely a slip.
        play(load(tmp_path / "t.yaml", [SPEC]), PAIR)
