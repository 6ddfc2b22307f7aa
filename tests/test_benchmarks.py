"""`make bench` has a place in the page for each benchmark, and fills only that."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_each_benchmark_has_its_markers_and_each_marker_its_benchmark():
    markers = re.findall(r"^<!-- (.*) -->$", (ROOT / "docs/performance.md").read_text(), re.MULTILINE)
    names = sorted(it.stem.removeprefix("bench_") for it in ROOT.glob("benchmarks/bench_*.py"))
    assert sorted(zip(markers[::2], markers[1::2], strict=True)) == [(it, f"/{it}") for it in names]


def test_the_runner_replaces_a_table_and_keeps_that_of_a_benchmark_that_fails(tmp_path):
    for folder in ("benchmarks", "docs"):
        (tmp_path / folder).mkdir()
    runner = shutil.copy(ROOT / "benchmarks/run.py", tmp_path / "benchmarks")
    (tmp_path / "benchmarks/bench_bad.py").write_text("print('| half |'); raise SystemExit(1)")
    (tmp_path / "benchmarks/bench_good.py").write_text(r"print('\n| new \\1 |')")
    text = "Top\n<!-- bad -->\n| old |\n<!-- /bad -->\nMiddle\n<!-- good -->\n{}<!-- /good -->\nEnd\n"
    (page := tmp_path / "docs/performance.md").write_text(text.format("| old |\n"))

    def status(*names):
        return subprocess.run([sys.executable, runner, *names], capture_output=True).returncode

    assert (status("good", "none"), page.read_text()) == (2, text.format("| old |\n"))
    assert (status(), status("good"), page.read_text()) == (1, 0, text.format("\n| new \\1 |\n\n"))
