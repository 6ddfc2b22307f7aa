"""The code in docs/serving.md runs as printed."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "serving.md").read_text(encoding="utf-8")


def test_the_page_runs_from_top_to_bottom():
    exec("\n".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)), names := {})
    with names["agent"] as agent:
        assert agent.runs.status("m1").text == "Done."
