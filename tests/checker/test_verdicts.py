"""A check passes only when it has shown what it says."""

import signal
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from onceward.model.promises import BOOK
from onceward.tooling.specs import HEADLINES, SPECS

RULES = [rule for spec in SPECS for rule in spec.book.rules]


def test_the_whole_check_passes(onceward):
    ran = onceward("check", "--json")
    report = ran.json
    assert (ran.status, report["verdict"]) == (0, "pass")
    # Under symmetry, each of these stands for all that differ only in their writers' names.
    assert sum(it["states"] for it in report["explore"]["scopes"] if it["layer"] == "authority") >= 40_000
    assert report["simulate"]["episodes"] >= 100
    assert report["prove"]["confirmed"] >= 15
    assert report["prove"]["unconfirmed"] == 0
    assert report["fuzz"]["steps"] > 0
    assert {rule for rule, it in report["rules"].items() if it["witnessed"]} == {*RULES, *BOOK.rules}
    assert [rule for rule in RULES if not report["rules"][rule]["fuzz"]] == []


def test_the_report_fits_one_screen_and_says_first_what_was_not_examined(onceward):
    ran = onceward("check", "--seconds=0")
    lines = ran.out.strip().splitlines()
    assert (ran.status, lines[0], lines[-1].split()[0]) == (3, "Not examined:", "INCOMPLETE")
    assert len(lines) <= 24
    assert max(len(it.rstrip()) for it in lines if not it.startswith("tree")) <= 100
    assert [it.split()[0] for it in lines if it.split()[:1] in [[rule] for rule in RULES]] == list(HEADLINES)
    verbose = onceward("check", "--seconds=0", "--verbose").out
    assert all(f"\n{rule} " in verbose for rule in RULES)


def test_a_rule_that_can_never_fire_is_named(onceward, only_scopes):
    never = (
        "model/authority/rules/lifecycle.py",
        'step.answer.code == "missing-structured-authority-field"',
        "False",
    )
    arguments = ("check", "--model-only", "--rule", "CANON-3", "--rule", "canon-1")
    assert onceward.edited(only_scopes("*CANONS"))(*arguments).status == 0
    ran = onceward.edited(only_scopes("*CANONS"), never)(*arguments)
    assert ran.status == 3
    assert "CANON-3 is vacuous" in ran.out
    assert "CANON-1 is vacuous" not in ran.out


@pytest.mark.parametrize(
    "arguments", [("--seconds", "0"), ("--rule", "CANON-1")], ids=["no time", "no contract"]
)
def test_proving_nothing_is_not_a_pass(onceward, arguments):
    ran = onceward("prove", "--json", *arguments)
    assert (ran.status, ran.json["verdict"], ran.json["prove"]["confirmed"]) == (3, "incomplete", 0)


def test_a_contract_that_is_not_confirmed_is_inconclusive(onceward):
    endless = (
        "kernel/authority/budgets.py",
        "    return used > limit\n",
        "    str(used).encode()\n    return used > limit\n",
    )
    ran = onceward.edited(endless)("prove", "--json", "--rule", "BUDGET-5", "--seconds", "4")
    assert ran.status == 3
    assert ran.json["prove"]["contracts"] == {"authority.a_budget_allows_what_the_model_says": "inconclusive"}


def test_a_prover_that_refutes_nothing_confirms_nothing(onceward):
    ran = onceward.edited(("contracts/canary.py", "result != 31_337", "True"))("prove", "--rule", "BUDGET-4")
    assert ran.status == 3
    assert "did not refute" in ran.out


def test_a_bound_that_stops_exploration_is_reported(onceward):
    ran = onceward("explore", "--layer", "authority", "--seconds", "3", "--json")
    assert (ran.status, ran.json["verdict"]) == (3, "incomplete")
    assert any("still to visit" in gap or "not finished" in gap for gap in ran.json["gaps"])


@pytest.mark.parametrize(
    "arguments",
    [
        ("check", "--rule", "CAS-9"),
        ("fuzz", "--shard", "0/2"),
        ("check", "--nonsense"),
        ("replay", "absent.yaml"),
        ("diff",),
        ("audit", "sqlite:///absent.db"),
        ("mutants", "99"),
        ("fuzz", "--junit", "no/folder.xml"),
    ],
    ids=" ".join,
)
def test_bad_usage_is_status_2_and_leaves_nothing_behind(onceward, arguments):
    ran = onceward(*arguments)
    assert (ran.status, ran.out, list(onceward.cwd.iterdir())) == (2, "", [])
    assert "error" in ran.errors.lower()


@pytest.mark.parametrize(
    ("edit", "culprit"),
    [
        (("model/authority/rules/commits.py", 'return step.standing == "fresh"', "return 1 / 0"), "model"),
        (("model/authority/rules/commits.py", 'step.answer.code == "cas-conflict"', "1 / 0"), "model"),
        (
            ("model/authority/transitions/permits.py", 'return Refusal("cas-conflict")', "return 1 / 0"),
            "model",
        ),
        (("kernel/authority/steps.py", 'return "cas-conflict"', "return 1 / 0"), "kernel"),
    ],
    ids=["invariant", "witness", "model", "kernel"],
)
def test_an_exception_is_a_violation(onceward, edit, culprit):
    ran = onceward.edited(edit)("check", "--json", "--layer", "authority")
    assert (ran.status, ran.json["violation"]["culprit"]) == (1, culprit)
    assert "ZeroDivisionError" in ran.json["violation"]["error"]


def test_a_fault_that_is_still_being_cut_down_when_time_runs_out_is_reported(onceward):
    slow = (
        "spec/outcomes.py",
        "    return violation_of(target, shrink(",
        "    __import__('time').sleep(24)\n    return violation_of(target, shrink(",
    )
    broken = ("kernel/authority/permits.py", "return granted == (", "return granted != (")
    assert (
        onceward.edited(slow, broken)(
            "fuzz", "--layer=authority", "--seconds=20", "--seed=1", "--jobs=1"
        ).status
        == 1
    )


def test_a_worker_that_dies_is_a_violation(onceward):
    dies = ("kernel/authority/steps.py", 'return "cas-conflict"', '__import__("os")._exit(0)')
    ran = onceward.edited(dies)("check", "--layer", "authority")
    assert (ran.status, "VIOLATION the check failed: BrokenProcessPool" in ran.out) == (1, True)
    assert "Replay it with: onceward " in ran.out


def test_a_model_that_does_not_load_is_named(onceward):
    ran = onceward.edited(("model/authority/transitions/canon.py", "FIELDS = (", "FIELDS = (("))("check")
    assert ran.status == 2
    assert "SyntaxError" in ran.errors
    assert "canon.py" in ran.errors


def test_a_stuck_state_is_found_on_the_graph(onceward, only_scopes):
    # Each step of this model is lawful. It just never lets a run record what it heard.
    stuck = ("model/authority/actions.py", "        yield Record(name)\n", "        pass\n")
    _fails_and_replays(onceward, onceward.edited(only_scopes("LIFECYCLE"), stuck), "LIFE-3", "it is stuck")


def test_a_cycle_that_spends_nothing_is_found_on_the_graph(onceward, only_scopes):
    free = ("model/authority/transitions/budgets.py", "return unanswered >= 2", "return False")
    _fails_and_replays(onceward, onceward.edited(only_scopes("LIFECYCLE"), free), "LIFE-4", "spent nothing")


def _fails_and_replays(mended, faulty, rule, said):
    ran = faulty("check", "--model-only", "--json", f"--rule={rule}")
    again = faulty("replay", "--model-only", ran.json["trace"])
    assert (ran.status, again.status, said in again.out) == (1, 1, True)
    assert mended("replay", ran.json["trace"]).status == 0


def test_a_piped_run_shows_progress_and_sums_up_when_interrupted(tmp_path):
    command = [
        sys.executable,
        "-m",
        "onceward",
        "fuzz",
        "--seconds=300",
        "--seed=5",
        "--jobs=1",
        "--layer=authority",
    ]
    default_interrupt = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        command,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=default_interrupt,
    ) as process:
        assert "seed 5" in process.stderr.readline()
        assert "steps" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        out, errors = process.communicate(timeout=60)
    assert process.returncode == 3
    assert "interrupted" in out
    assert "steps sampled" in out
    assert "Traceback" not in errors


def test_shards_share_the_scopes_out(onceward, only_scopes):
    small = onceward.edited(
        only_scopes("*CANONS, IDS"), ("adapters/authority/__init__.py", "scopes.DEEP_SCOPES", "()")
    )
    reports = [small("explore", "--layer=authority", "--json", f"--shard={it}/2").json for it in (1, 2)]
    names = [it["name"] for report in reports for it in report["explore"]["scopes"]]
    assert [report["verdict"] for report in reports] == ["pass", "pass"]
    assert sorted(names) == ["canon", "canon-absent", "canon-git", "canon-thin", "ids"]


def test_fuzz_writes_junit_with_the_trace(onceward):
    ran = onceward.with_fault(18)("fuzz", "--seed=1", "--seconds=300", "--layer=authority", "--junit=out.xml")
    failure = ElementTree.parse(onceward.cwd / "out.xml").find("testsuite/testcase/failure")
    assert ran.status == 1
    assert "BUDGET-3" in failure.get("message")
    assert "do: Record" in failure.text
