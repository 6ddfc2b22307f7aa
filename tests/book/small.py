"""The real command, on a copy of the package whose layers are cut down to a few small scopes."""

import re

from checker.conftest import Onceward
from onceward.tooling.mutants.catalogue import Edit, Mutant
from onceward.tooling.mutants.trial import plant

HEADLINES = ["CAS-1", "PERMIT-1", "JOURNAL-1", "CARRY-1", "FOCUS-1"]

CUT_DOWN = """
from attrs import evolve

LAYERS = {{
    name: evolve(
        LAYERS[name],
        scopes=[LAYERS[name].scope(it) for it in kept],
        fuzz_scopes=[LAYERS[name].scope(kept[0])],
    )
    for name, kept in {scopes!r}.items()
}}
"""
SCOPES = {"authority": ["permits", "late"], "driver": ["the bare driver"]}


class SmallOnceward(Onceward):
    def __init__(self, cwd, *edits, scopes=SCOPES):
        super().__init__(cwd, cwd / "copy")
        plant(Mutant("", tuple(it if isinstance(it, Edit) else Edit(*it) for it in edits)), self.package_in)
        with (self.package_in / "onceward/tooling/specs.py").open("a") as layers:
            layers.write(CUT_DOWN.format(scopes=scopes))
        for scenario in (self.package_in / "onceward/specs/scenarios").rglob("*.yaml"):
            if (layer := re.search(r"^layer: (\w+)", scenario.read_text(), re.MULTILINE)) and layer[
                1
            ] not in scopes:
                scenario.unlink()
