"""The simulation on the command line: its store, and the replay of an episode."""

from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import typer

from onceward.cli.sources import Source
from onceward.cli.terminal import EXIT_STATUS, fail, print_json, say

if TYPE_CHECKING:
    from onceward.tooling.simulation.simulator import Simulation
    from onceward.tooling.simulation.traces import Saved


def simulation_on(store: str | None) -> "Simulation":
    from onceward.kernel.errors import InvalidInput, StoreError
    from onceward.stores.urls import absolute_url, open_backend
    from onceward.tooling.simulation.inside.system import MEMORY
    from onceward.tooling.simulation.simulator import Simulation

    if store == MEMORY:
        fail("--store takes a store that processes can share; some episodes use memory:// without it")
    try:
        if store is not None:
            open_backend(store := absolute_url(store)).close()
    except (StoreError, InvalidInput) as error:
        fail(error)
    return Simulation(store)


def episode_in(path: Path) -> "Saved | None":
    from onceward.spec import yaml_files
    from onceward.tooling.simulation import traces

    try:
        return traces.load(data) if traces.is_an_episode(data := yaml_files.read(path)) else None
    except ValueError as error:
        fail(f"{path}: {error}")


def replay(saved: "Saved", path: Path, tree: Path, store: str | None, as_json: bool) -> NoReturn:
    from attrs import asdict

    from onceward.tooling.simulation import stage
    from onceward.tooling.simulation.playing import WORKLOADS, rules_of
    from onceward.tooling.simulation.simulator import rows_of, violation_of
    from onceward.tooling.specs import PAIRS

    found = stage.judge(saved.workload, saved.episode, store=simulation_on(store).store)
    violation = violation_of(found) if found.breaches or found.error else None
    layer, display = WORKLOADS[saved.workload].layer, Source().display()
    if as_json:
        played = {"file": str(path), "title": saved.title, "holds": not violation}
        played |= {"steps": list(map(asdict, rows_of(found))), "violation": violation and violation.as_json()}
        print_json(
            {"verdict": "violation" if violation else "pass", "tree": str(tree), "scenarios": [played]}
        )
    else:
        say(f"{saved.title}\n", "bold")
        if violation:
            display.violation(violation, PAIRS[layer], simulated=rules_of(layer))
        else:
            display.steps(rows_of(found), answers="with")
        say(f"tree {tree}")
        display.verdict("violation" if violation else "pass", f" {violation.title()}" if violation else "")
    raise typer.Exit(EXIT_STATUS["violation" if violation else "pass"])
