"""The wheel holds all that the commands need, with no checkout."""

import subprocess
import sys
from pathlib import Path

from onceward.tooling.mutants.trial import run_command

ROOT = Path(__file__).parent.parent


def test_a_wheel_built_from_the_sdist_checks_itself(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--outdir", tmp_path, ROOT], check=True, capture_output=True
    )
    (wheel,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel],
        check=True,
        capture_output=True,
    )
    for arguments in (["prove", "--rule=BUDGET-4"], ["scenario"], ["mutants", "18"]):
        status, out, errors = run_command(arguments, package_in=site, cwd=tmp_path)
        assert status == 0, out + errors
        assert str(site) in out
