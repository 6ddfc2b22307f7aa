"""The code in docs/tools.md runs as printed."""

import asyncio
import re
from pathlib import Path

from onceward import ToolContext

PAGE = (Path(__file__).parents[2] / "docs" / "tools.md").read_text(encoding="utf-8")


def test_every_block_runs_and_the_probe_sees_its_tool():
    """Each block makes its own assertions."""
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
    email, context = names["email"], ToolContext("key")
    checked = email.check({"to": "a@b", "text": "Hi"})
    assert email.invoke_probe(checked, context) is False
    assert asyncio.run(email.invoke(checked, context)) == email.invoke_probe(checked, context).value
