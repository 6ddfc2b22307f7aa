"""The code and the terminal session in docs/agents.md run as printed."""

import re
import runpy
import shlex
import time
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs" / "agents.md").read_text(encoding="utf-8")
BLOCKS = re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL)


def press_ctrl_c(seconds):
    raise KeyboardInterrupt


def test_the_first_session_prints_what_it_shows(onceward, capsys, monkeypatch):
    assert len(BLOCKS[0].splitlines()) <= 30
    Path("refund.py").write_text(BLOCKS[0])
    monkeypatch.setattr(time, "sleep", press_ctrl_c)

    def type_in(program, *arguments):
        if program != "python":
            return onceward(*arguments) if program == "onceward" else Path(*arguments).read_text()
        try:
            runpy.run_path(*arguments)
        except KeyboardInterrupt:
            print("^C")
        return capsys.readouterr().out

    (session,) = re.findall(r"```console\n(.*?)```", PAGE, re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", session, re.MULTILINE)
    assert len(steps) == session.count("$ ")
    for command, shown in steps:
        printed = type_in(*shlex.split(command))
        assert printed.startswith(shown.removesuffix("...\n")) if "...\n" in shown else printed == shown


def test_every_block_runs():
    """Each block makes its own assertions."""
    names = {}
    for block in BLOCKS:
        exec(block, names)


def test_the_page_on_operating_runs_after_it():
    page = (Path(__file__).parents[2] / "docs" / "operating.md").read_text(encoding="utf-8")
    names = {}
    for block in [BLOCKS[0], *re.findall(r"```python\n(.*?)```", page, re.DOTALL)]:
        exec(block, names)
