"""`--corpus DIR`: what one run learns, the next starts from, whatever has happened to the folder."""

import json
import shutil
from itertools import islice
from pathlib import Path

import pytest
from attrs import evolve

from fuzzing import vault
from onceward.spec.corpus import LARGEST_FILE, LONGEST_LAG, Corpus
from onceward.spec.moves import MOST_MOVES, Move, Route
from onceward.spec.outcomes import Outcome
from onceward.spec.plan import Plan, jobs_of, run_job
from onceward.spec.target import Pair

VAULT = Path(vault.__file__)


def plan_for(adapter=vault.Sound, spec=vault.spec, **options):
    return Plan(lambda: [Pair(spec, adapter)], ("fuzz",), deep=True, **options)


def run(folder, plan, rounds=1):
    corpus, done = Corpus(plan, folder), []
    for job in islice(jobs_of(plan), rounds):
        done.append(run_job(plan, corpus.equip(job), bool, None))
        corpus.collect(job, done[-1])
    return corpus, done


@pytest.fixture(scope="module")
def learnt(tmp_path_factory):
    folder = tmp_path_factory.mktemp("learnt")
    assert run(folder, plan_for(), rounds=3)[0].save()
    return folder


@pytest.fixture
def folder(learnt, tmp_path):
    return shutil.copytree(learnt, tmp_path / "corpus")


def test_a_run_starts_from_what_the_last_one_learnt(folder):
    def steps_to_the_fault(folder, seed):
        done = run(folder, plan_for(vault.Jammed, seed=seed))[1]
        return done[0].steps if done[0].violation else float("inf")

    for seed in range(1, 4):
        assert steps_to_the_fault(folder, seed) < steps_to_the_fault(None, seed)


def test_a_corpus_of_another_model_counts_for_nothing_and_is_replaced(folder):
    other = evolve(vault.spec, enabled=lambda state: ["turn"], step=lambda state, _: (1 - state, None))
    corpus, (outcome,) = run(folder, plan_for(None, other))
    (afresh,) = run(None, plan_for(None, other))[1]
    assert corpus.routes_read > 0
    assert (outcome.complete, outcome.steps, outcome.depth) == (True, afresh.steps, afresh.depth)
    assert corpus.save() == Corpus(plan_for(), folder).routes_read == 1


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: data[:-9],
        lambda data: b"\xff" + data,
        lambda data: data.replace(b"corpus-1", b"corpus-2"),
        lambda data: data.replace(b",0]", b',"0"]'),
        lambda data: b"[" * 100_000,
        lambda data: data + b" " * LARGEST_FILE,
    ],
    ids=["empty", "torn", "not text", "another format", "wrong type", "nested", "too large"],
)
def test_a_damaged_file_is_named_and_passed_over(folder, damage):
    (path,) = folder.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    corpus = Corpus(plan_for(), folder)
    assert (corpus.unreadable, corpus.routes_read) == ([path], 0)


def test_a_file_saved_another_way_reads_the_same(folder):
    (path,), before = folder.iterdir(), Corpus(plan_for(), folder).routes_read
    path.write_text(json.dumps(json.loads(path.read_text()), indent=1), "utf-8-sig", newline="\r\n")
    assert Corpus(plan_for(), folder).routes_read == before > 0


def test_shards_write_files_of_their_own_and_read_them_all_within_one_bound(tmp_path):
    plans = [plan_for(shard=(it, 3)) for it in (1, 2, 3)]
    (tmp_path / "notes.txt").write_text("mine")
    for corpus, plan in [(Corpus(it, tmp_path), it) for it in plans]:
        routes = [Route("default", (Move(plan.shard[0], it),) * 10) for it in range(MOST_MOVES)]
        corpus.collect(next(jobs_of(plan)), Outcome("fuzz", "", "", corpus=routes))
        assert corpus.save() == MOST_MOVES // 10
    routes = Corpus(plans[0], tmp_path).equip(next(jobs_of(plans[0]))).corpus
    assert {it.moves[0].action for it in routes} == {1, 2, 3}
    assert sum(len(it.moves) for it in routes) == MOST_MOVES
    assert len(list(tmp_path.iterdir())) == 4


def test_what_a_round_inherits_does_not_depend_on_how_many_run_at_once():
    def inheritances(at_once):
        corpus, running, given = Corpus(plan := plan_for()), [], []
        for job in islice(jobs_of(plan), 4 * LONGEST_LAG):
            while len(running) >= at_once or (equipped := corpus.equip(job)) is None:
                ended = running.pop()  # The latest first, which is as late as can be for the others.
                corpus.collect(ended, Outcome("fuzz", "", "", corpus=[Route("", (Move(ended.round),))]))
            running.append(job)
            given.append(equipped.corpus)
        return given

    assert inheritances(1) == inheritances(3) == inheritances(100)
    assert all(inheritances(1)[1:])


def test_a_failure_replays_from_its_seed_and_its_corpus(onceward, folder, monkeypatch):
    before, reports = {it: it.read_bytes() for it in folder.iterdir()}, []
    for hash_seed, jobs in (("0", 1), ("1", 3)):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        options = f"--spec={VAULT}:spec", f"--impl={VAULT}:Jammed", f"--corpus={folder}", f"--jobs={jobs}"
        reports.append(onceward("fuzz", "--seed=5", "--seconds=600", "--json", *options).json)
    assert reports[0]["violation"] == reports[1]["violation"]
    assert reports[0]["corpus"]["read"] > 0
    assert {it: it.read_bytes() for it in folder.iterdir()} == before


def test_a_failure_in_a_later_round_replays_from_its_seed(onceward, monkeypatch):
    def is_late(seed):
        return not run(None, plan_for(vault.Jammed, seed=seed))[1][0].violation

    seed, violations = next(filter(is_late, range(50))), []
    for hash_seed, jobs in (("0", 1), ("1", 3)):
        monkeypatch.setenv("PYTHONHASHSEED", hash_seed)
        options = f"--spec={VAULT}:spec", f"--impl={VAULT}:Jammed", f"--seed={seed}", f"--jobs={jobs}"
        violations.append(onceward("fuzz", "--seconds=600", "--json", *options).json["violation"])
    assert violations[0] == violations[1]


def test_check_fills_a_folder_and_says_what_it_could_not_read(onceward, folder):
    (path,) = folder.iterdir()
    path.with_suffix(".9.json").mkdir()
    ran = onceward("check", f"--spec={VAULT}:spec", f"--corpus={folder}")
    assert (ran.status, "saved; unreadable files ignored: 1" in ran.out) == (0, True)
    ran = onceward("check", f"--spec={VAULT}:spec", f"--corpus={path}/inside")
    assert (ran.status, "cannot keep a corpus" in ran.errors) == (2, True)
