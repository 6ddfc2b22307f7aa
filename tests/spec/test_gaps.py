"""What was not examined makes a run incomplete, and is said first."""

import runpy
from xml.etree import ElementTree

import pytest
from attrs import evolve

from onceward.spec import Spec, check, explore, fuzz, pool
from onceward.spec.junit import as_junit
from onceward.spec.outcomes import Outcome
from onceward.spec.plan import Plan
from onceward.spec.target import Pair
from spec.conftest import EXAMPLES

LEASE = runpy.run_path(str(EXAMPLES / "lease.py"))["spec"]
STILL = Spec("still", 0, lambda state: [], lambda state, action: (state, None))


def counter(*scopes, **options):
    spec = Spec(
        "counter",
        lambda most: 0,
        lambda most, count: ["add"] * (count < most),
        lambda most, count, action: (count + 1, None),
        scopes=scopes,
        **options,
    )
    spec.rule("nine is reached", lambda step: step.after == 9)(lambda step: True)
    return spec


def run(specs, stages, **options):
    """In this process, as the pool would."""
    report = pool.Report(plan := Plan(lambda: [Pair(it) for it in specs], stages, **options))
    for number, job in enumerate(pool.jobs_of(plan)):
        report.begin(number, job)
        report.end(number, pool.run_job(plan, job, bool, None))
    return report


@pytest.mark.parametrize("stage", [check, explore, lambda spec: fuzz(spec, seconds=0.05)])
def test_a_spec_with_no_steps(stage):
    report = stage(STILL)
    assert (report.verdict, str(report).splitlines()[0]) == ("incomplete", "Not examined:")
    assert list(report.as_json())[:2] == ["verdict", "gaps"]


def test_a_scope_with_no_steps_beside_one_that_has_some():
    assert explore(counter(9)).gaps == []
    assert explore(counter(0, 9)).gaps == ["explore counter 0: no action is ever enabled"]


def test_a_chosen_rule_of_a_layer_that_was_left_out():
    chosen = {"rules": frozenset({"LEASE-1", "<lambda>"}), "spec_names": frozenset({"counter"})}
    assert run([LEASE, counter(9)], ("explore",), **chosen).gaps == [
        "LEASE-1 is a rule of a layer that was left out"
    ]


def test_a_chosen_scope_that_no_stage_takes_in():
    report = run([counter(9, fuzz_scopes=[99])], ("explore",), scope_names=frozenset({"9", "99"}))
    assert report.gaps == ["no stage of this run takes in the scope 99"]


def test_a_chosen_rule_whose_hard_case_fuzzing_never_met():
    report = run([counter(3)], ("fuzz",), rules=frozenset({"<lambda>"}))
    assert report.gaps == ["<lambda>: no step was its hard case"]


def test_a_chosen_rule_with_no_contract_beside_one_that_has():
    plan = Plan(lambda: [Pair(LEASE), Pair(counter(9))], ("prove",), rules=frozenset({"LEASE-1", "<lambda>"}))
    report = pool.Report(plan)
    report.end(0, Outcome("prove", "lease", "fences", complete=True, rules=("LEASE-1",)))
    assert report.gaps == ["<lambda> has no contract"]


def test_junit_leads_with_the_gaps_and_passes_no_unfinished_job():
    report = explore(evolve(counter(9, 50), name="a\x1b"), max_states=20)
    cases = ElementTree.fromstring(as_junit(report)).findall("testsuite/testcase")
    assert [[it.tag for it in case] for case in cases] == [["error"], [], ["skipped"]]
    assert "stopped at the bound of 20 states" in cases[0][0].get("message")


def test_a_scenario_with_no_steps(onceward, example):
    (onceward.cwd / "s.yaml").write_text("steps: []")
    ran = onceward("scenario", "s.yaml", f"--spec={example('lease.py')}")
    assert (ran.status, ran.out.splitlines()[:2]) == (3, ["Not examined:", "  s.yaml: it has no steps"])


def test_a_trace_that_cannot_be_followed_past_step_5_of_8(onceward, example):
    steps = ["{do: Acquire, client: A}"] + ["{do: Write, client: A, token: 1}"] * 7
    steps[5] = "{do: Write, client: A, token: 9}"
    (onceward.cwd / "t.yaml").write_text(f"steps: [{', '.join(steps)}]")
    ran = onceward("replay", "t.yaml", f"--spec={example('lease.py')}")
    lines = ran.out.splitlines()
    assert (ran.status, lines[0], lines[-1]) == (3, "Not examined:", "INCOMPLETE: 0 of 1 held")
    assert "cannot be followed past step 5 of 8" in lines[1]
    report = onceward("replay", "t.yaml", "--spec=lease.py", "--json").json
    assert (report["verdict"], len(report["gaps"]), report["scenarios"][0]["holds"]) == (
        "incomplete",
        1,
        False,
    )
