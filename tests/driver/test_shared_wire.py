"""Agreement with DeepStrike's recorded traces and fixtures, which live beside the repository."""

import json
import os
from pathlib import Path

import msgspec
import pytest

from driver.wire_support import project, submit
from onceward.kernel.driver import Fault, KernelTransaction, NormalizedInput, normalize
from onceward.kernel.driver.wire.steps import Terminal

WIRE = Path(__file__).resolve().parents[3] / "shared" / "wire"

# The first field or tag outside the core in each sample that has one.
OUTSIDE_THE_CORE = {
    "input_configure_all_fields": "entropy_watch",
    "input_configure_operation": "context_policy",
    "input_deliver_external_event_signal": "escalate_after_ms",
    "input_host_control_apply_policy_patch": "max_spawn_depth",
    "input_resolve_effect_prompt_measured": "prompt_measured",
    "input_start_operation_agent": "lane",
    "input_start_operation_workflow": "role",
    "golden_config_reject_capability_without_effect_support": "knowledge_enabled",
    "golden_config_reject_cross_field_thresholds": "context_policy",
    "golden_config_reject_limits_widen_bootstrap": "kernel_limits",
    "golden_config_reject_over_collection_bound": "kernel_limits",
}


@pytest.fixture(autouse=True)
def _needs_the_fixtures():
    if not WIRE.is_dir():
        reason = "DeepStrike's wire fixtures are not in ../shared/wire"
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def samples(pattern: str) -> dict[str, dict]:
    found = {path.stem: json.loads(path.read_bytes()) for path in sorted(WIRE.glob(pattern))}
    assert found
    return found


@pytest.mark.parametrize("reopened", [False, True], ids=["live", "reopened at every step"])
def test_every_trace_agrees(reopened):
    traces = [json.loads(line) for line in (WIRE / "traces.jsonl").read_bytes().splitlines()]
    assert traces
    for trace in traces:
        transaction, records = KernelTransaction(), []
        for number, step in enumerate(trace["steps"]):
            assert project(submit(transaction, step["input"], records)) == step["expect"], (
                trace["name"],
                number,
            )
            if reopened and records:
                checkpoint = transaction.checkpoint_candidate().data if number % 2 else None
                transaction = KernelTransaction.rebuild(records, checkpoint)


def test_golden_lifecycles_agree():
    for name, golden in samples("golden_lifecycle_*.json").items():
        transaction = KernelTransaction()
        # From its fifth step on, the cancel arc rests on a workflow root calling the provider.
        links = golden["links"][:4] if name == "golden_lifecycle_cancel_arc" else golden["links"]
        for number, link in enumerate(links):
            expected = {"status": "committed", "step_seq": str(number), "planned_step": link["step"]}
            assert project(submit(transaction, link["envelope"])) == project(expected), (name, number)


def test_each_bad_envelope_is_malformed():
    for name, sample in samples("reject_*.json").items():
        assert project(submit(KernelTransaction(), sample["envelope"]))["fault"] == "malformed_envelope", name


def test_each_input_decodes_or_is_refused_by_the_name_outside_the_core():
    for name, envelope in samples("input_*.json").items():
        result = normalize(envelope)
        if name in OUTSIDE_THE_CORE:
            assert isinstance(result, Fault) and OUTSIDE_THE_CORE[name] in result.message, (name, result)
        else:
            assert isinstance(result, NormalizedInput), (name, result)


def test_each_bad_configuration_is_refused():
    for name, sample in samples("golden_config_reject_*.json").items():
        payload = {"kind": "configure_operation", "config": sample["config"]}
        envelope = {"operation_id": "o", "input_id": "i", "observed_at_ms": "1", "input": payload}
        fault = submit(KernelTransaction(), envelope)["fault"]
        if name in OUTSIDE_THE_CORE:
            assert OUTSIDE_THE_CORE[name] in fault["message"], name
        else:
            assert fault["code"] == "invalid_config", name


@pytest.mark.parametrize("kind", ["cancelled", "workflow"])
def test_golden_terminals_round_trip(kind):
    (golden,) = samples(f"golden_terminal_{kind}.json").values()
    assert json.loads(msgspec.json.encode(msgspec.convert(golden, Terminal))) == golden
