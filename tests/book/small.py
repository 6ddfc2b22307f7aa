"""The real command, on a copy of the package whose specs are cut down to a few small scopes."""

import re

from checker.conftest import Onceward
from onceward.model import promises
from onceward.tooling.mutants.catalogue import Mutant
from onceward.tooling.mutants.trial import plant
from onceward.tooling.specs import SPECS

HEADLINES = ["CAS-1", "PERMIT-1", "JOURNAL-1", "CARRY-1", "FOCUS-1"]
MODEL_RULES = {rule.id: rule for spec in SPECS for rule in spec.book.rules.values()}
RULES = MODEL_RULES | promises.BOOK.rules

CUT_DOWN = """
from attrs import evolve

from onceward.spec.machine import by_name


def _cut_down(pair, names):
    scopes = [by_name(pair.spec)[it].scope for it in names]
    deep = pair.spec.deep_scopes[:1]
    return evolve(pair, spec=evolve(pair.spec, scopes=scopes, deep_scopes=deep, fuzz_scopes=scopes[:1]))


PAIRS = {{name: _cut_down(PAIRS[name], kept) for name, kept in {scopes!r}.items()}}
SPECS = [it.spec for it in PAIRS.values()]
"""
SCOPES = {"authority": ["permits", "late"], "driver": ["the bare driver"]}


class SmallOnceward(Onceward):
    def __init__(self, cwd, fault=None, scopes=SCOPES):
        super().__init__(cwd, cwd / "copy")
        plant(fault or Mutant("", ()), self.package_in)
        with (self.package_in / "onceward/tooling/specs.py").open("a") as specs:
            specs.write(CUT_DOWN.format(scopes=scopes))
        for scenario in (self.package_in / "onceward/specs/scenarios").rglob("*.yaml"):
            layer = re.search(r"^layer: (\w+)", scenario.read_text(), re.MULTILINE)
            if layer and layer[1] not in scopes:
                scenario.unlink()
