"""Each of the kernel's contracts is refuted when the code that it covers is wrong."""

import pytest

from checker.planting import plant_here
from onceward.tooling import prove
from onceward.tooling.mutants.catalogue import Edit, Mutant

CONTRACTS = {
    name: it
    for spec in ("authority", "driver")
    for name, it in prove.contracts(spec).items()
    if it.__module__ != prove.CORE
}
DECISIONS = "driver/decisions"

# For each contract, its faults: a file of the kernel, some code there, and what takes its place.
FAULTS = {
    "a_commit_is_the_cores": [
        ("authority/records", "(head.commits + 1,", "((head.commits + 1) % 1000,"),
        ("authority/records", "digest(commits, last, state,", "digest(state,"),
        ("authority/records", "if change.commit else []", "if change.entries else []"),
        ("authority/permits", 'return "admit" if current else', 'return "admit" if bound else'),
        ("authority/steps", "if may_be_spent else None", "if effect_ids else None"),
        ("authority/lifecycle", "    if draft.ended:\n", "    if draft.nodes:\n"),
    ],
    "a_race_is_won_and_charged_as_in_the_core": [
        ("authority/steps", "if expected != current:", "if expected != current and not holds_ticket:"),
        ("authority/steps", "draft.fence(request.node) == fence", "draft.fence(request.node) is not None"),
        ("authority/draft", "carry=add(ledger.carry, amounts)", "carry=amounts"),
    ],
    "a_commit_moves_its_node_as_the_model_says": [
        ("authority/lifecycle", 'name not in ("fail", "invalidate-node")', 'name == "perform"'),
        ("authority/budgets", "ranked(causes + ledger.causes)", "ledger.causes"),
    ],
    "an_effect_starts_only_as_in_the_core": [
        ("authority/journal", '"idempotent-keyed", "probeable")', '"idempotent-keyed", "compensatable")'),
        ("authority/steps", '== "probeable"', '== "pure"'),
    ],
    "a_report_is_recorded_as_in_the_core": [
        ("authority/journal", 'if done and entry.status != "completed":', "if done:"),
        ("authority/journal", "if not done and awaited and", "if not done and"),
        ("authority/journal", 'return current if current == "completed" else incoming', "return incoming"),
    ],
    "a_person_rules_as_in_the_core": [
        ("authority/lifecycle", "request.happened, request.value", "False, request.value"),
        ("authority/rulings", "run_named_by(permit_id) == run", "run_named_by(permit_id) <= run"),
        ("authority/rulings", "operation.run in (None, run) and ", ""),
    ],
    "a_probe_rules_as_in_the_core": [
        ("authority/journal", 'if holds_ticket and entry.status == "started" else', "if holds_ticket else")
    ],
    "zero_delta_equals_the_model": [("authority/budgets", "and not all_pure and", "and")],
    "each_obstacle_stops_what_the_model_says": [
        ("authority/preflight", 'name != "invalidate-node"', 'name not in ("invalidate-node", "decide")')
    ],
    "each_phase_allows_what_the_model_says": [
        (
            "authority/lifecycle",
            "[phase].get(operation)",
            '[phase].get(operation, TRANSITIONS["pending"].get(operation))',
        )
    ],
    "any_causes_allow_what_the_model_says": [
        ("authority/lifecycle", '"ambiguous_effect" in causes', '"ambiguous_effect" in causes[:2]')
    ],
    "a_budget_allows_what_the_model_says": [
        (
            "authority/budgets",
            "add(draft.node(node).charged, draft.ledger(node).carry)",
            "draft.node(node).charged",
        ),
        ("authority/budgets", "if wanted <= limit:", "if wanted <= limit + limit // 1000:"),
    ],
    "the_focus_is_staged_as_in_the_core": [
        (
            "driver/operation_driver",
            "        return decision.step\n",
            "        self.state = self.staged[1]\n        return decision.step\n",
        ),
        ("driver/operation_driver", " or self.staged[0].step != step:", ":"),
        ("driver/operation_driver", 'undo."""\n        self.staged = None', 'undo."""'),
    ],
    "only_a_new_timely_legal_input_is_planned": [
        (DECISIONS, "if clock_regressed:", "if clock_regressed and tail_full:")
    ],
    "the_budget_check_equals_the_model": [(DECISIONS, "now_ms >= deadline_ms", "now_ms == deadline_ms")],
    "the_fuse_equals_the_model": [(DECISIONS, "streak < terminate_after", "streak != terminate_after")],
    "the_gate_equals_the_model": [(DECISIONS, "or vetoed:", "or (vetoed and first_rule is None):")],
    "a_plain_reply_equals_the_model": [(DECISIONS, "if phase_open:", "if phase_open and not truncated:")],
    "a_failure_equals_the_model": [(DECISIONS, 'return "deny_calls"', 'return "resume"')],
    "pressure_climbs_the_ladder": [(DECISIONS, "100 * tokens >= percent", "100 * tokens <= percent")],
    "a_signal_equals_the_model": [(DECISIONS, '"critical" and children_live', '"critical"')],
    "a_launch_equals_the_model": [(DECISIONS, "live >= max_live", "live == max_live")],
    "the_focus_equals_the_model": [(DECISIONS, '"leave" if agent_root and', '"leave" if')],
}


def test_each_contract_has_a_fault():
    assert FAULTS.keys() == CONTRACTS.keys()


@pytest.mark.parametrize(
    ("name", "file", "old", "new"), [(name, *it) for name, faults in FAULTS.items() for it in faults]
)
def test_a_wrong_decision_is_refuted(monkeypatch, name, file, old, new):
    plant_here(monkeypatch, Mutant("", (Edit(f"kernel/{file}.py", old, new),)))
    violation = prove.prove("", CONTRACTS[name]).violation
    assert violation.error == "the contract is false"
    assert f"{name}(" in violation.note
