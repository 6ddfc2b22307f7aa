"""The code in docs/models.md runs as printed."""

import re
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "models.md").read_text(encoding="utf-8")


def test_every_block_runs(monkeypatch, tmp_path):
    """Its providers' models are made, and never called."""
    monkeypatch.chdir(tmp_path)
    for name in ("GOOGLE", "ANTHROPIC"):
        monkeypatch.setenv(f"{name}_API_KEY", "dummy")
    for name in ("GOOGLE_GEMINI", "ANTHROPIC"):
        monkeypatch.setenv(f"{name}_BASE_URL", "http://127.0.0.1:1")
    for name in ("label.png", "parcel.png"):
        Path(name).write_bytes(b"\x89PNG\r\n\x1a\n")
    names = {}
    for block in re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL):
        exec(block, names)
    assert names["local"].estimate_usd(9, 9) == 0 < names["gemini"].estimate_usd(9, 9)
