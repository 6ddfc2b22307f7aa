"""The session in the manual, with a real SIGKILL and the operator's real commands."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

PAGE = (Path(__file__).parents[2] / "docs/pydantic-ai.md").read_text()
PROGRAMS = {"python": [sys.executable], "onceward": [sys.executable, "-m", "onceward"], "cat": ["cat"]}


def block(language):
    return re.search(rf"^```{language}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)[1]


def test_the_session_goes_as_shown(shop):
    Path("support.py").write_text(block("python"))
    for exchange in re.split(r"^\$ ", block("console"), flags=re.MULTILINE)[1:]:
        command, shown = exchange.split("\n", 1)
        program, *arguments = shlex.split(command)
        with subprocess.Popen(
            [*PROGRAMS[program], *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        ) as process:
            if shown.endswith("Killed\n"):
                printed = process.stdout.readline() + "Killed\n"
                process.kill()
            else:
                printed = process.stdout.read()
        assert re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed, re.DOTALL), printed
