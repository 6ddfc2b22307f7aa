"""The simulation as it is used: a seed replays, a breach is shown and saved, and a store can be named."""

import re
from pathlib import Path
from random import Random

import pytest

from onceward import Runs
from onceward.model.promises import BOOK
from onceward.spec import yaml_files
from onceward.stores.urls import open_backend
from onceward.tooling.mutants.catalogue import Edit, Mutant, listed
from onceward.tooling.simulation import stage, traces
from onceward.tooling.simulation.playing import WORKLOADS
from onceward.tooling.simulation.values import Values
from stores.postgres_server import PASSWORD

TWICE = next(it for it in listed(in_model=False) if it.title == "the worker makes each lone call twice")


def episodes(name, count):
    workload, random = WORKLOADS[name], Random(name)
    return [workload.draw(random, Values(random, ""), it) for it in random.choices(workload.themes, k=count)]


def test_a_worker_that_pays_twice_fails_the_check_with_a_short_trace_that_replays(onceward):
    faulty = onceward.planted(TWICE)
    ran = faulty("check", "--scope=agents", "--jobs=1")
    assert (ran.status, "ran again" in ran.out) == (1, True)
    assert re.search(r"At step \d the product breaks ONCE-1", ran.out)
    (trace,) = re.findall(r"onceward replay (\S+)", ran.out)
    assert faulty("replay", trace, "--json").json["scenarios"][0]["violation"]["rules"][0] == "ONCE-1"
    assert onceward("replay", trace).status == 0


def test_a_seed_gives_the_same_run_whatever_the_jobs_and_the_hash_seed(onceward, monkeypatch):
    reports = []
    for jobs in (1, 3):
        monkeypatch.setenv("PYTHONHASHSEED", str(jobs))
        report = onceward(
            "check", "--scope=logs", "--rule=LOG-2", "--seed=5", f"--jobs={jobs}", "--json"
        ).json
        reports.append((report["verdict"], report["simulate"] | {"seconds": 0}, report["rules"]))
    assert reports[0] == reports[1]
    assert (reports[0][0], reports[0][1]["steps"] > 1000) == ("pass", True)


@pytest.mark.parametrize("name", ["agents", "workflows", "subjects"])
def test_an_episode_is_the_same_event_for_event_when_it_is_read_back(name, tmp_path):
    for episode in episodes(name, 3):
        (path := tmp_path / "episode.yaml").write_text(traces.dump(traces.Saved("", name, episode)))
        assert (read := traces.load(yaml_files.read(path)).episode) == episode
        first = stage.judge(name, episode)
        assert (stage.judge(name, read), first.breaches, len(first.story) > 10) == (first, [], True)


@pytest.mark.parametrize("name", WORKLOADS)
def test_episodes_run_on_postgresql_and_leave_no_run_in_it(name, postgres):
    url = postgres.empty_database()
    for episode in episodes(name, 2):
        verdict = stage.judge(name, episode, store=url)
        assert (verdict.breaches, verdict.error) == ([], None)
    with Runs(url) as runs:
        assert runs.ids() == []
    logs = (backend := open_backend(url)).logs()
    backend.close()
    assert logs
    assert all(it.startswith("conform/") for it in logs)


def test_a_breach_on_a_named_store_repeats_no_password(onceward, postgres):
    hasty = Edit("tooling/simulation/shrink.py", "range(MOST_TRIES)", "range(2)")
    faulty = onceward.planted(Mutant("", (*TWICE.edit, hasty)))
    ran = faulty("simulate", "--scope=agents", "--jobs=1", "--store", postgres.empty_database())
    assert (ran.status, "--store URL" in ran.out, PASSWORD in ran.out + ran.errors) == (1, True, False)


def test_a_simulation_with_no_time_is_no_pass(onceward):
    ran = onceward("simulate", "--seconds=0")
    assert (ran.status, ran.out.strip().splitlines()[0]) == (3, "Not examined:")


@pytest.mark.parametrize(
    ("arguments", "problem"),
    [
        (("simulate", "--store=memory://"), "processes can share"),
        (("simulate", "--store=nonsense"), "invalid-store-url"),
        (("simulate", "--scope=racers"), "choose from"),
        (("check", "--model-only", "--store=sqlite:///s.db"), "only the simulation"),
    ],
)
def test_bad_options_are_named(onceward, arguments, problem):
    ran = onceward(*arguments)
    assert (ran.status, problem in ran.errors) == (2, True)


@pytest.mark.parametrize(
    ("data", "problem"),
    [
        ({"simulate": "agent"}, "must be one of"),
        ({"simulate": "agents", "faults": [{"do": "explode", "at": "acted", "nth": 1}]}, "faults"),
        ({"simulate": "agents", "workers": 10**9}, "workers"),
        ({"simulate": "logs", "sizes": {"page": 0}}, "page"),
        ({"simulate": "subjects", "batches": [{"effects": [{"id": "e", "payload": "{"}]}]}, "JSON"),
    ],
)
def test_a_bad_episode_is_refused_by_name(data, problem):
    with pytest.raises(ValueError, match=problem):
        traces.load(data)


def test_the_manual_puts_every_promise_to_use():
    page = (Path(__file__).parents[2] / "docs/simulation.md").read_text()
    assert [it for it in BOOK.rules if it not in page] == []


@pytest.mark.parametrize("name", WORKLOADS)
def test_every_theme_can_be_drawn_with_its_faults(name):
    workload, random = WORKLOADS[name], Random(0)
    for theme in list(workload.themes) * 40:
        episode = workload.draw(random, Values(random, ""), theme)
        assert {(it.do, it.at) for it in episode.faults} >= set(theme.faults)
