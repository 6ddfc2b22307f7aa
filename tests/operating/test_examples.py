"""Each example as its docstring has it, in real processes."""

import signal
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def python(example, *arguments, exits=0):
    done = subprocess.run([sys.executable, EXAMPLES / example, *arguments], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (exits, "")
    return done.stdout


def test_the_refund_is_approved_killed_resolved_and_paid_once(onceward):
    assert python("refund.py").startswith("waiting")
    assert "onceward approve ticket-81" in onceward("status") and not Path("bank.txt").exists()
    onceward("approve", "ticket-81")
    python("refund.py", "--die", exits=-signal.SIGKILL)
    assert 'unknown     refund {"cents": 900, "order": "7"}' in onceward("status")
    assert python("refund.py").startswith("blocked")
    onceward("resolve", "ticket-81", "--happened")
    assert python("refund.py") == "completed: Order 7 was refunded.\n"
    assert Path("bank.txt").read_text() == "refunded 900 cents on order 7\n"
    assert "450 of 50,000 tokens" in onceward("status")
    story = [line.split() for line in onceward("log", "ticket-81").splitlines()]
    about_the_refund = [words[3] for words in story if words[5] == "refund"]
    assert about_the_refund == ["asked", "approved", "called", "unknown", "resolved"]
    assert onceward("audit", "sqlite:///onceward.db", "--json")["verdict"] == "pass"


def test_the_workflow_runs_each_agent_once():
    *inspections, verdict = python("workflow.py").splitlines()
    assert sorted(inspections) == ["inspecting changelog", "inspecting licences", "inspecting tests"]
    assert verdict.startswith("completed: Ship it") and "412 passed" in verdict and "400 tokens" in verdict
    assert python("workflow.py").splitlines() == [verdict]


def test_the_repair_loop_ends_in_success_or_at_its_budget():
    assert python("repair_loop.py").endswith("finished after 3 patches\n")
    assert python("repair_loop.py", "2").endswith("has used 2 of its 2 patches\nescalate after 2 patches\n")
