"""Everything that `onceward diff` reports, gathered over every spec that may have changed."""

import inspect
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from attrs import Factory, define, evolve, frozen

from onceward.spec import pool
from onceward.spec.declarations import Spec
from onceward.spec.machine import Machine, machines
from onceward.spec.outcomes import Outcome, Stage, Violation
from onceward.spec.plan import Plan
from onceward.spec.report import Report, Verdict, grouped
from onceward.spec.target import Pair
from onceward.tooling.diff.compare import OUT_OF_TIME, STEPS_SAMPLED, Comparison, Job, When, compare
from onceward.tooling.diff.earlier import OUR_SPECS, Earlier, earlier
from onceward.tooling.diff.lines import Line, changed_lines, runs_of
from onceward.tooling.diff.lockstep import Behaviour, Key, Word
from onceward.tooling.diff.revision import Revision, check_out
from onceward.tooling.diff.sources import functions_of

_OUR_FOLDERS = ("model", "src/onceward/adapters")  # Each has a folder for each spec.
_STEPS_IN_ALL_WIDE_SCOPES, _STEPS_IN_A_DEEP_SCOPE = 80_000, 1_000  # Of one spec.


@frozen
class Rewording:
    rule: str
    was: str | None  # None if the rule is new.
    now: str | None  # None if it is gone.


@frozen
class Unrun:
    """Changed lines, next to one another, that no step ran."""

    file: str
    first: int
    last: int
    text: str  # Of the first.
    is_removed: bool  # They are the earlier revision's.


@define
class Changes:
    ref: str
    untouched: list[str] = Factory(list)  # Specs whose files are the same.
    new_specs: list[str] = Factory(list)
    lost_specs: list[str] = Factory(list)
    rewordings: list[Rewording] = Factory(list)
    edited: list[str] = Factory(list)  # Rules whose invariant is not the code that it was.
    of_scopes: list[Behaviour] = Factory(list)  # Those that only one revision has.
    comparisons: list[Comparison] = Factory(list)
    unrun: list[Unrun] = Factory(list)
    report: Report | None = None  # Of today's models against their own rules.
    is_interrupted: bool = False

    @property
    def behaviours(self) -> list[Behaviour]:
        shortest: dict[tuple[str, ...], Behaviour] = {}
        found = (it for each in self.comparisons for it in each.behaviours.values())
        for it in sorted(found, key=lambda it: (not it.is_chosen, len(it.rows))):
            shortest.setdefault((it.layer, it.kind, it.was, it.now), it)
        # What was only ever done by one model going alone has no parting to show it.
        for word, it in (*self.words("now").items(), *self.words("then").items()):
            kinds = (f" {kind} " for layer, kind, *_ in shortest if layer == it.layer)
            if not any(f" {word[1].name} " in kind for kind in kinds):
                shortest[it.layer, it.kind, it.was, it.now] = it
        return [*shortest.values(), *self.of_scopes]

    def words(self, when: When) -> dict[tuple[str, Word], Behaviour]:
        """By spec, the actions and operations that only that revision has. A part of a search cannot tell."""
        if self.unfinished:
            return {}
        other: When = "then" if when == "now" else "now"
        theirs = {(it.spec, word) for it in self.comparisons for word in it.words.get(other, ())}
        ours = [
            ((it.spec, word), how) for it in self.comparisons for word, how in it.words.get(when, {}).items()
        ]
        walked, found = {spec for spec, _ in theirs}, dict[tuple[str, Word], Behaviour]()
        for key, how in ours:
            if how and key[0] in walked and key not in theirs:
                found[key] = min(found.get(key, how), how, key=lambda it: len(it.rows))
        return found

    @property
    def broken(self) -> Outcome | None:
        """Where today's model broke a rule. An exploration's trace is the shorter."""
        if self.report and self.report.violation:
            return self.report.outcomes[self.report.failed_job]
        found = next((it for it in self.comparisons if it.violation), None)
        return Outcome("fuzz", found.spec, found.scope, violation=found.violation) if found else None

    @property
    def violation(self) -> Violation | None:
        return self.broken.violation if self.broken else None

    @property
    def unfinished(self) -> list[str]:
        stopped = (("compare", it.spec, it.scope, it.unfinished) for it in self.comparisons if it.unfinished)
        return ["interrupted"] * self.is_interrupted + grouped(stopped)

    @property
    def gaps(self) -> list[str]:
        return [*self.unfinished, *self._not_compared(), *self._of_the_rules()]

    def _not_compared(self) -> Iterator[str]:
        yield from (
            f"the {name} model is new since {self.ref}, so it was not compared" for name in self.new_specs
        )
        yield from (
            f"the {name} model is gone since {self.ref}, so it was not compared" for name in self.lost_specs
        )
        unable = {"now": f"the model at {self.ref}", "then": "today's model"}
        yield from grouped(
            ("compare", it.spec, it.scope, f"{unable[it.only]} cannot express this scope")
            for it in self.comparisons
            if it.only
        )
        for it in self.unrun:
            numbers = f"{it.first}-{it.last}" if it.last > it.first else it.first
            when = f" as it was at {self.ref}" * it.is_removed
            yield f"no step ran {it.file}:{numbers}{when}: {it.text:.60}"

    def _of_the_rules(self) -> list[str]:
        if self.report is None or self.violation:
            return []
        plan = self.report.plan  # A few scopes are not meant to reach every rule's hard case.
        return self.report.unexamined if plan.scope_names and not plan.rules else self.report.gaps

    @property
    def verdict(self) -> Verdict:
        return "violation" if self.violation else "incomplete" if self.gaps else "pass"


def find_changes(
    plan: Plan, reference: str, near: Path, ref: str, workers: int, on_progress: Callable[[int, int], None]
) -> Changes:
    """`plan` is of today's models alone. `reference` names them, in the repository that holds `near`."""
    changes, deadline = Changes(ref), None if plan.seconds is None else time.time() + plan.seconds
    with TemporaryDirectory(prefix="onceward-") as scratch:
        revision = check_out(near, ref, Path(scratch))
        jobs = _jobs(changes, plan, reference, revision)
        try:
            for found in _comparisons(jobs, workers, deadline):
                changes.comparisons.append(found)
                on_progress(len(changes.comparisons), len(jobs))
        except KeyboardInterrupt:
            changes.is_interrupted = True
            return changes
        if not (changes.violation or any(it.unfinished == OUT_OF_TIME for it in changes.comparisons)):
            changes.unrun = _unrun(changes.comparisons, revision)
    if pairs := [it for it in plan.pairs if it.spec.name not in changes.untouched]:
        seconds = None if deadline is None else max(deadline - time.time(), 0)
        changes.report = _check(evolve(plan, seconds=seconds), pairs, workers, fuzzes=not changes.violation)
    return changes


def _comparisons(jobs: list[Job], workers: int, deadline: float | None) -> Iterator[Comparison]:
    """Exploring comes first, since its traces need no cutting down. A broken rule ends the sampling."""
    known: set[Key] = set()
    for is_sampled in (False, True):
        batch = [it._replace(known=frozenset(known)) for it in jobs if bool(it.sampled) == is_sampled]
        with closing(pool.each(compare, batch, workers, deadline)) as comparisons:
            for found in comparisons:
                known |= found.behaviours.keys()
                yield found
                if found.violation:
                    return


def _check(plan: Plan, pairs: list[Pair], workers: int, *, fuzzes: bool) -> Report | None:
    """These models against their own rules."""
    scopes: dict[Stage, list[Machine]] = {
        "explore": [it for pair in pairs for it in plan.to_explore(pair)],
        "fuzz": [it for pair in pairs for it in plan.too_wide_to_explore(pair) if fuzzes],
    }
    plan = evolve(
        plan,
        stages=tuple(stage for stage in scopes if scopes[stage]),
        spec_names=frozenset(it.spec.name for it in pairs),
        rules=plan.rules & {rule for it in pairs for rule in it.spec.book.rules},
        scope_names=plan.scope_names & {it.name for each in scopes.values() for it in each},
    )
    return pool.run(plan, workers) if plan.stages else None


def _jobs(changes: Changes, plan: Plan, reference: str, revision: Revision) -> list[Job]:
    """Notes in `changes` what needs no search."""
    modules, jobs = earlier(revision, reference), []
    if reference == OUR_SPECS and not (plan.spec_names or plan.rules or plan.scope_names):
        changes.lost_specs = sorted(modules.specs.keys() - {it.spec.name for it in plan.pairs})
    for spec in (it.spec for it in plan.pairs):
        old = modules.specs.get(spec.name) if reference == OUR_SPECS else next(iter(modules.specs.values()))
        if old is None:
            changes.new_specs.append(spec.name)
            continue
        lines = _changed_lines(old, spec, modules, revision)
        if reference == OUR_SPECS and not lines and _is_untouched(revision, set(modules.specs) - {spec.name}):
            changes.untouched.append(spec.name)
            continue
        changes.rewordings += [it for it in _rewordings(old, spec) if it.rule in plan.rules or not plan.rules]
        changes.edited += [it for it in _edited(old, spec) if it in plan.rules or not plan.rules]
        then, now = _steps_to_sample(old, plan), _steps_to_sample(spec, plan)
        for name, sampled in (then | now).items():
            jobs.append(Job(plan, revision, reference, spec.name, old.name, name, lines, sampled))
            if (name in then) != (name in now):
                behaviour = Behaviour(
                    "gained" if name in now else "lost", spec.name, name, f"the scope {name}", "", ""
                )
                changes.of_scopes.append(behaviour)
    return jobs


def _steps_to_sample(spec: Spec[Any], plan: Plan) -> dict[str, int]:
    """For each scope that the plan takes in. One that is explored has none."""

    def chosen(scopes: Sequence[Any]) -> list[str]:
        names = [it.name for it in machines(spec, scopes)]
        return [it for it in names if it in plan.scope_names or not plan.scope_names]

    wide = chosen(spec.fuzz_scopes)
    steps = {it: min(STEPS_SAMPLED, _STEPS_IN_ALL_WIDE_SCOPES // len(wide)) for it in wide}
    steps |= dict.fromkeys(chosen(spec.deep_scopes), 0 if plan.scope_names else _STEPS_IN_A_DEEP_SCOPE)
    return steps | dict.fromkeys(chosen(spec.scopes), 0)


def _changed_lines(old: Spec[Any], spec: Spec[Any], modules: Earlier, revision: Revision) -> frozenset[Line]:
    """Of both revisions: a guard that was deleted has changed too."""
    with modules:
        then = functions_of(old, revision.folder)
    now = functions_of(spec, revision.root)
    return changed_lines(now, then) | changed_lines(then, now)


def _unrun(comparisons: list[Comparison], revision: Revision) -> list[Unrun]:
    lines: frozenset[Line] = frozenset()
    for spec in {it.spec for it in comparisons}:
        lines |= frozenset.intersection(*(it.unrun for it in comparisons if it.spec == spec))
    found = []
    for line, last in runs_of(lines):
        is_removed = (path := Path(line.file).resolve()).is_relative_to(revision.folder)
        file = path.relative_to(revision.folder if is_removed else revision.root).as_posix()
        found.append(Unrun(file, line.number, last, line.text.strip(), is_removed))
    return sorted(found, key=lambda it: it.is_removed)


def _is_untouched(revision: Revision, other_specs: set[str]) -> bool:
    """Nothing has changed, outside the folders of the others."""

    def files(root: Path) -> dict[Path, bytes]:
        paths = ((it, path) for it in _OUR_FOLDERS for path in (root / it).rglob("*.py"))
        kept = (path for it, path in paths if path.relative_to(root / it).parts[0] not in other_specs)
        return {path.relative_to(root): path.read_bytes() for path in kept}

    return files(revision.folder) == files(revision.root)


def _rewordings(old: Spec[Any], spec: Spec[Any]) -> list[Rewording]:
    then, now = (
        {it.id: f"{it.text} {it.reason}".strip() for it in each.book.ordered} for each in (old, spec)
    )
    return [Rewording(it, then.get(it), now.get(it)) for it in now | then if then.get(it) != now.get(it)]


def _edited(old: Spec[Any], spec: Spec[Any]) -> Iterator[str]:
    """A weaker invariant changes no answer, and still holds."""
    for rule in (it for it in spec.book.ordered if it.id in old.book.rules):
        both = (inspect.unwrap(it.invariant) for it in (old.book.rules[rule.id], rule))
        then, now = ([it.__code__] if inspect.isfunction(it) else [] for it in both)
        if changed_lines(now, then) or changed_lines(then, now):
            yield rule.id
