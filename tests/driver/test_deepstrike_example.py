"""The engine, given only DeepStrike's kernel and our model, finds that a rejection changes its state."""

import json
import subprocess
import sys
from pathlib import Path

from attrs import evolve

from onceward.model.driver.actions import Approval, Configure, Reply, Start, ToolResults
from onceward.spec import assert_holds, explore
from onceward.spec.loading import load

EXAMPLE = Path(__file__).parents[2] / "examples" / "deepstrike_adapter.py"
spec, example = load(str(EXAMPLE), "spec")


def replay(trace: Path, adapter: str) -> str:
    options = ["--spec", f"{EXAMPLE}:spec", "--impl", f"{EXAMPLE}:{adapter}", "--json"]
    done = subprocess.run([sys.executable, "-m", "onceward", "replay", trace, *options], capture_output=True)
    return json.loads(done.stdout)["verdict"]


def test_a_rejection_makes_it_forget_a_pending_approval(tmp_path):
    violation = explore(evolve(spec, scopes=[example.ONE_TURN]), example.DeepStrike).violation
    assert violation.actions == [Configure(), Start(), Reply(("asked",)), ToolResults(), Approval()]
    assert violation.rows[3].answer.startswith("rejected")

    trace = tmp_path / "found.yaml"
    trace.write_text(violation.trace)
    assert (replay(trace, "DeepStrike"), replay(trace, "Onceward")) == ("violation", "pass")

    lines = violation.trace.splitlines(keepends=True)
    trace.write_text("".join(line for line in lines if "ToolResults" not in line))
    assert replay(trace, "DeepStrike") == "pass"


def test_our_kernel_passes_behind_the_same_adapter():
    assert_holds(spec, example.Onceward)
