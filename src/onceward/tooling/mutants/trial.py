"""Runs the check on a copy of the package with one fault planted in it."""

import json
import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Lock
from typing import Any, Literal

from attrs import Factory, evolve, field, frozen

from onceward.spec import yaml_files
from onceward.spec.playback import play
from onceward.spec.scenario import ScenarioError, load
from onceward.tooling.mutants.catalogue import CannotPlantError, Mutant
from onceward.tooling.simulation import stage, traces
from onceward.tooling.specs import PAIRS, SPECS
from onceward.tooling.traceability import PACKAGE

Runner = Callable[..., tuple[int, str, str]]  # As `run_command`.
SECONDS_TO_GIVE_UP = 600
DOES_NOT_LOAD = "it crashes on import"
_one_replay_at_a_time = Lock()  # Adapters patch modules.
_NO_SUCH_NAME = re.compile(
    r"(Name|UnboundLocal|Attribute|Import|ModuleNotFound)Error: |unexpected keyword argument"
)


@frozen
class Finding:
    mutant: Mutant
    status: Literal["caught", "survived", "incomplete", "error"]
    seconds: float = 0
    stage: str = ""
    rules: list[str] = Factory(list)
    steps: int = 0
    note: str = ""
    trace: str = field(default="", repr=False)
    scope: str = ""


def plant(mutant: Mutant, folder: Path, *, linked: bool = False) -> None:
    """Copy the package into `folder`, with the mutant's edits.

    A `linked` copy is quicker to make, but shares its other files with the package, so never edit it.
    """
    sources = mutant.sources()
    shutil.copytree(PACKAGE, folder / "onceward", copy_function=_link if linked else shutil.copy2)
    for file, text in sources.items():
        path = folder / "onceward" / file
        path.unlink()
        path.write_text(text, encoding="utf-8")
        for compiled in path.parent.glob(f"__pycache__/{path.stem}.*"):
            compiled.unlink()


def _link(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:  # It is on another disk, or another user's.
        shutil.copy2(source, target)


def run_command(arguments: Sequence[str], *, package_in: Path, cwd: Path) -> tuple[int, str, str]:
    """Run `onceward` from the package in that folder."""
    command, env = (
        [sys.executable, "-P", "-m", "onceward", *arguments],
        {**os.environ, "PYTHONPATH": str(package_in)},
    )
    with subprocess.Popen(
        command, cwd=cwd, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            out, errors = process.communicate(timeout=SECONDS_TO_GIVE_UP)
        except subprocess.TimeoutExpired:
            process.kill()
            return -1, "", f"no verdict in {SECONDS_TO_GIVE_UP} s"
        return process.returncode, out, errors


def try_mutant(mutant: Mutant, options: Sequence[str], run: Runner = run_command) -> Finding:
    """By `onceward check`, with those options."""
    return on_a_copy(mutant, lambda folder: _checked(mutant, folder, options, run))


def on_a_copy(mutant: Mutant, examine: Callable[[Path], Finding]) -> Finding:
    with TemporaryDirectory(prefix="onceward-mutant-") as name:
        try:
            plant(mutant, folder := Path(name).resolve(), linked=True)
        except CannotPlantError as error:
            return Finding(mutant, "error", note=f"it no longer applies: {error}")
        began = time.monotonic()
        return evolve(examine(folder), seconds=time.monotonic() - began)


def _checked(mutant: Mutant, folder: Path, options: Sequence[str], run: Runner) -> Finding:
    command = ["check", "--json", *options]
    if mutant.rule and mutant.is_in_core:  # It is the proof that must catch it, not a model that differs.
        command = ["prove", "--json", *(it for it in options if it != "--model-only")]
    status, out, errors = run(command, package_in=folder, cwd=folder)
    if not out:
        last_line = errors.strip().rpartition("\n")[2]
        return Finding(mutant, "error", note=DOES_NOT_LOAD if "does not load" in errors else last_line)
    report = json.loads(out)
    if not Path(report["tree"]).is_relative_to(folder):
        return Finding(mutant, "error", note=f"the check ran on {report['tree']}, not on the copy")
    if status == 0:
        return Finding(mutant, "survived")
    if status != 1:  # The check neither passed it nor caught it.
        return Finding(mutant, "incomplete", note="; ".join(report["gaps"][:1]))
    trace = folder / report["trace"] if "trace" in report else None
    return weigh(mutant, report["violation"], trace, options, run)


def weigh(
    mutant: Mutant, violation: Mapping[str, Any], trace: Path | None, options: Sequence[str], run: Runner
) -> Finding:
    """A violation, as `--json` gives it, is a catch only if it is the fault's doing."""
    if mutant.rule and _NO_SUCH_NAME.search(violation["error"] or ""):
        return Finding(mutant, "error", note=f"it uses a name that is gone: {violation['error']}")
    if not _holds_without_the_fault(violation, trace, options, run):
        return Finding(mutant, "error", note="what was found fails without the fault too")
    found = violation["stage"], violation["rules"], len(violation["rows"])
    text = trace.read_text(encoding="utf-8") if trace else ""
    return Finding(mutant, "caught", 0, *found, trace=text, scope=violation["in"] or "")


def _holds_without_the_fault(
    violation: Mapping[str, Any], trace: Path | None, options: Sequence[str], run: Runner
) -> bool:
    """A check that is red anyway would catch everything."""
    model_only = [option for option in options if option == "--model-only"]
    if trace:
        return _replays(trace, model_only=bool(model_only))
    again = [violation["stage"], "--jobs=1"]
    if violation["layer"]:
        again.append(f"--layer={violation['layer']}")
    if violation["stage"] == "prove":
        again += [f"--rule={rule}" for rule in violation["rules"][:1]]
    else:
        again += model_only
        if violation["in"]:
            again.append(f"--scope={violation['in']}")
        if violation["stage"] == "fuzz":
            again += ["--seconds=1", "--seed=0"]
    # One scope does not reach every rule's hard case, so it is incomplete at best.
    with TemporaryDirectory(prefix="onceward-mutant-") as folder:
        return run(again, package_in=PACKAGE.parent, cwd=Path(folder))[0] in (0, 3)


def _replays(trace: Path, *, model_only: bool) -> bool:
    """In this process, whose code has no fault planted. Starting another would often double the cost."""
    try:
        with _one_replay_at_a_time:
            if traces.is_an_episode(data := yaml_files.read(trace)):
                verdict = stage.judge(*traces.load(data)[1:])
                return not (verdict.breaches or verdict.error)
            scenario = load(trace, SPECS)
            return play(
                scenario, None if model_only else PAIRS[scenario.machine.spec.name], lenient=True
            ).holds
    except ScenarioError:
        return False
