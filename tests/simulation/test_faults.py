"""Each promise can be broken, and each listed fault still breaks its own."""

import pytest

from onceward.model.promises import BOOK
from onceward.spec import yaml_files
from onceward.tooling.mutants.catalogue import EPISODES, PACKAGE, listed
from onceward.tooling.mutants.trial import plant
from onceward.tooling.simulation import stage, traces
from onceward.tooling.specs import SPECS
from warm import python

FAULTS = [it for it in listed(in_model=False) if it.episode.exists()]

# A change to the product moves the points of a schedule, so other schedules are tried after the recorded one.
PLAY = """
import gc, sys
gc.disable()
from pathlib import Path
from attrs import evolve
from onceward.spec import yaml_files
from onceward.tooling.simulation import playing, traces
from onceward.tooling.simulation.nurseries import Nurseries

_, workload, episode = traces.load(yaml_files.read(Path(sys.argv[1])))
nurseries = Nurseries(None)
for seed in range(episode.seed, episode.seed + 200):
    if found := playing.judge(workload, evolve(episode, seed=seed), (), nurseries).breaches:
        print(*(it.rule for it in found))
        if sys.argv[2] in ("", *(it.rule for it in found)):
            break
"""


@pytest.mark.parametrize("fault", FAULTS, ids=lambda it: f"{it.rule} {it.title}")
def test_the_episode_breaks_the_rule_with_the_fault_and_no_rule_without(fault, tmp_path):
    plant(fault, tmp_path, linked=True)
    command = ["-c", PLAY, str(fault.episode), fault.rule or ""]
    status, broken, errors = python(command, package_in=tmp_path, cwd=tmp_path, PYTHONHASHSEED="0")
    assert status == 0, errors
    assert (fault.rule or "-") in broken, "record it again with `onceward mutants --record`"
    clean = stage.judge(*traces.load(yaml_files.read(fault.episode))[1:])
    assert (clean.breaches, clean.error) == ([], None)


def test_every_promise_has_such_a_fault_and_every_episode_its_fault():
    assert {it.rule for it in FAULTS} >= BOOK.rules.keys()
    assert {it.episode for it in FAULTS} == set((PACKAGE / EPISODES).iterdir())


def test_no_promise_has_the_id_of_another_rule():
    assert not BOOK.rules.keys() & {rule for spec in SPECS for rule in spec.book.rules}
