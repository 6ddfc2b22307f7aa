"""Walks are guided by the model's states and the rules' hard cases."""

from collections import Counter
from random import Random

import pytest
from attrs import evolve

from checker.planting import plant_here
from fuzzing import vault
from onceward.spec import fuzz
from onceward.spec.corpus import Corpus
from onceward.spec.machine import Machine
from onceward.spec.outcomes import Outcome
from onceward.spec.plan import HARD_CASES, Plan, jobs_of, run_job
from onceward.spec.target import Pair, Target
from onceward.spec.walk import take_walks
from onceward.tooling.mutants.catalogue import listed
from onceward.tooling.specs import PAIRS


def outcomes(plan, only=None):
    """Job by job, so that no clock decides how far it gets."""
    corpus = Corpus(plan)
    for job in jobs_of(plan):
        if only in (None, job.name):
            outcome = run_job(plan, corpus.equip(job), bool, None)
            corpus.collect(job, outcome)
            yield outcome


def first_violation(outcomes, within_steps):
    for outcome in outcomes:
        if outcome.violation or (within_steps := within_steps - outcome.steps) < 0:
            break
    return outcome.violation


@pytest.mark.parametrize("seed", range(3))
def test_new_states_lead_where_chance_does_not(seed):
    """The spec has no rule, so no hard case shows the way."""
    by_chance = Outcome("fuzz", "", "")
    take_walks(Target(Machine(vault.spec), vault.Jammed), by_chance, Random(seed), 20_000, 500, bool)
    assert by_chance.steps == 20_000
    plan = Plan(lambda: [Pair(vault.spec, vault.Jammed)], ("fuzz",), seed, deep=True)
    found = first_violation(outcomes(plan), within_steps=20_000)
    assert [it.digit for it in found.actions] == [*vault.COMBINATION, 0]


def test_walks_set_out_from_a_shortest_witness():
    spec = evolve(vault.vault(), situations=lambda step: ())
    spec.rule("it opens", lambda step: step.answer == "open")(lambda step: True)
    (outcome,) = outcomes(Plan(lambda: [Pair(spec, vault.Jammed)], ("fuzz",)), HARD_CASES)
    assert (outcome.name, outcome.steps) == ("default", len(vault.COMBINATION))
    assert outcome.violation.kernel_answer == "jammed"


def test_only_what_the_implementation_went_through_is_counted():
    spec, answers = vault.vault(), []
    spec.rule("it opens", lambda step: step.answer == "open")(lambda step: True)

    class Watched(vault.Sound):
        def apply(self, action):
            answers.append(super().apply(action))
            return answers[-1]

    done = list(outcomes(Plan(lambda: [Pair(spec, Watched)], ("fuzz",))))
    assert sum(it.witnessed.total() for it in done) == answers.count("open") > 0
    assert sum(it.steps for it in done) == len(answers)


def test_situations_that_raise_are_the_models_fault():
    violation = fuzz(evolve(vault.spec, situations=lambda step: [1 / 0]), seconds=600).violation
    assert (violation.culprit, violation.error.partition(":")[0]) == ("model", "ZeroDivisionError")


def test_the_kernel_is_taken_to_every_rules_hard_case():
    """The search and its routes do not depend on the seed, so one seed stands for all."""
    plan = Plan(lambda: list(PAIRS.values()), ("fuzz",), seed=7)
    done = list(outcomes(plan, HARD_CASES))
    assert [it.complete for it in done] == [True] * len(PAIRS)
    witnessed = sum((it.witnessed for it in done), Counter())
    assert [rule for it in PAIRS.values() for rule in it.spec.book.rules if not witnessed[rule]] == []


def test_a_late_write_over_a_completed_entry_is_found(monkeypatch):
    plant_here(monkeypatch, next(it for it in listed(in_model=False) if it.number == 13))
    quick = evolve(PAIRS["authority"], fuzz_adapter=None)
    plan = Plan(lambda: [quick], ("fuzz",), seed=0, deep=True)
    assert "JOURNAL-1" in first_violation(outcomes(plan, HARD_CASES), within_steps=20_000).rules
