import json
from typing import NamedTuple

import pytest

from onceward.tooling.mutants.catalogue import PACKAGE, Edit, Mutant, listed
from onceward.tooling.mutants.trial import plant
from warm import run_command


class Ran(NamedTuple):
    status: int
    out: str
    errors: str

    @property
    def json(self):
        return json.loads(self.out)


class Onceward:
    """The real command, run outside any checkout, on the package or on a copy with edits in it."""

    def __init__(self, cwd, package_in=PACKAGE.parent):
        self.cwd, self.package_in = cwd, package_in

    def __call__(self, *arguments):
        ran = Ran(*run_command([str(it) for it in arguments], package_in=self.package_in, cwd=self.cwd))
        assert "Traceback" not in ran.errors
        return ran

    def edited(self, *edits):
        return self.planted(Mutant("", tuple(Edit(*edit) for edit in edits)))

    def with_fault(self, number):
        return self.planted(next(fault for fault in listed(in_model=False) if fault.number == number))

    def planted(self, mutant):
        folder = self.cwd / f"copy-{len(list(self.cwd.glob('copy-*')))}"
        plant(mutant, folder)
        return Onceward(self.cwd, folder)


@pytest.fixture
def onceward(tmp_path):
    return Onceward(tmp_path)


@pytest.fixture
def only_scopes():
    """An edit that cuts the authority's exploration down to these scopes, to keep a test short."""
    return lambda names: (
        "adapters/authority/scopes.py",
        "def _wider(",
        f"SCOPES = ({names},)\n\n\ndef _wider(",
    )
