"""The adapters drop no field in silence, and hold the kernel to no wording."""

import attrs
import msgspec
import pytest

from onceward.adapters.authority import PAIR, SPEC, translation
from onceward.kernel.authority import reports, state
from onceward.kernel.errors import Refused, StoreError
from onceward.model.authority import state as model
from onceward.spec.machine import by_name
from onceward.spec.mismatch import AdapterError
from onceward.spec.scenario import ScenarioError, load
from onceward.spec.search import explore
from onceward.spec.target import Target


@attrs.frozen
class NewerOperation(model.Operation):
    urgency: int = 0


def test_an_argument_that_the_kernel_lacks_is_named():
    with pytest.raises(AdapterError, match=r"model's NewerOperation\.urgency has no counterpart"):
        translation.kernel_operation(NewerOperation("stop", urgency=1))


def test_a_field_that_only_one_side_has_is_named():
    newer = msgspec.defstruct("Newer", [("code", str), ("dimension", str), ("urgency", int)])
    with pytest.raises(AdapterError, match=r"kernel's Newer\.urgency has no counterpart"):
        translation.by_name(model.Refusal, newer("a", "b", 1))
    older = msgspec.defstruct("Older", [("code", str)])
    with pytest.raises(AdapterError, match=r"model's Refusal\.dimension has no counterpart"):
        translation.by_name(model.Refusal, older("a"))


@pytest.mark.parametrize("new_adapter", [PAIR.adapter, PAIR.fuzz_adapter])
def test_an_action_that_an_adapter_lacks_is_named(new_adapter):
    with (
        Target(by_name(SPEC)["midway"], new_adapter).adapter() as adapter,
        pytest.raises(AdapterError, match="Sleep"),
    ):
        adapter.apply(attrs.make_class("Sleep", [], frozen=True)())


def test_a_scenario_that_expects_no_code_of_the_model_is_refused(tmp_path):
    (path := tmp_path / "s.yaml").write_text("steps: [{do: Look, expect: cas-confict}]")
    with pytest.raises(ScenarioError, match="cas-confict"):
        load(path, [SPEC])


@pytest.mark.parametrize("scope", ["misuse", "defaults", "mixed-holds", "retries"])
def test_the_check_holds_when_every_message_is_reworded(monkeypatch, scope):
    for kind in (Refused, StoreError):
        monkeypatch.setattr(kind, "__init__", _reworded(kind.__init__))
    monkeypatch.setattr(reports, "clipped", lambda text: "?")
    for module in ("budgets", "canon", "journal", "preflight", "steps"):
        monkeypatch.setattr(f"onceward.kernel.authority.{module}.Refusal", _refusal)
    assert explore(PAIR.target(by_name(SPEC)[scope])).complete


def _reworded(init):
    return lambda self, code, detail, *rest: init(self, code, "?", *rest)


def _refusal(code, detail, *rest):
    return state.Refusal(code, "?", *rest)
