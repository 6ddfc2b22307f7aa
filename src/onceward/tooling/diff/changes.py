"""Everything that `onceward diff` reports, gathered over every spec that may have changed."""

import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from attrs import Factory, define, evolve, frozen

from onceward.spec import pool
from onceward.spec.declarations import Spec
from onceward.spec.machine import machines
from onceward.spec.outcomes import Violation
from onceward.spec.plan import Plan
from onceward.spec.report import Report, Verdict
from onceward.tooling.diff.compare import Behaviour, Comparison, Job, compare
from onceward.tooling.diff.earlier import OUR_SPECS, earlier
from onceward.tooling.diff.revision import Revision, check_out

_OUR_FOLDERS = ("model", "src/onceward/adapters")  # Each has a folder for each spec.


@frozen
class Rewording:
    rule: str
    was: str | None  # None if the rule is new.
    now: str | None  # None if it is gone.


@define
class Changes:
    ref: str
    untouched: list[str] = Factory(list)  # Specs whose files are the same.
    new_specs: list[str] = Factory(list)
    rewordings: list[Rewording] = Factory(list)
    of_scopes: list[Behaviour] = Factory(list)  # Those that only one revision has.
    comparisons: list[Comparison] = Factory(list)
    report: Report | None = None  # Of today's models against their own rules.

    @property
    def behaviours(self) -> list[Behaviour]:
        shortest: dict[tuple[str, ...], Behaviour] = {}
        found = (it for each in self.comparisons for it in each.behaviours.values())
        for it in sorted(found, key=lambda it: len(it.rows)):
            shortest.setdefault(it.key, it)
        return [*shortest.values(), *self.of_scopes]

    @property
    def violation(self) -> Violation | None:
        return self.report.violation if self.report else None

    @property
    def unfinished(self) -> list[str]:
        return [f"compare {it.spec} {it.scope}: {it.unfinished}" for it in self.comparisons if it.unfinished]

    @property
    def gaps(self) -> list[str]:
        return self.unfinished + (self.report.gaps if self.report and not self.violation else [])

    @property
    def verdict(self) -> Verdict:
        return "violation" if self.violation else "incomplete" if self.gaps else "pass"


def find_changes(
    plan: Plan, reference: str, near: Path, ref: str, workers: int, on_progress: Callable[[int, int], None]
) -> Changes:
    """`plan` explores today's models alone. `reference` names them, in the repository that holds `near`."""
    changes, deadline = Changes(ref), None if plan.seconds is None else time.time() + plan.seconds
    with TemporaryDirectory(prefix="onceward-") as scratch:
        jobs = _jobs(changes, plan, reference, check_out(near, ref, Path(scratch)))
        for comparison in pool.each(compare, jobs, workers, deadline):
            changes.comparisons.append(comparison)
            on_progress(len(changes.comparisons), len(jobs))
    if names := frozenset(it.spec.name for it in plan.pairs) - set(changes.untouched):
        seconds = None if deadline is None else max(deadline - time.time(), 0)
        changes.report = pool.run(evolve(plan, spec_names=names, seconds=seconds), workers)
    return changes


def _jobs(changes: Changes, plan: Plan, reference: str, revision: Revision) -> list[Job]:
    """Notes in `changes` what needs no search."""
    old_specs, jobs = earlier(revision, reference).specs, []
    for pair in plan.pairs:
        spec = pair.spec
        old = old_specs.get(spec.name) if reference == OUR_SPECS else next(iter(old_specs.values()))
        if old is None:
            changes.new_specs.append(spec.name)
        elif reference == OUR_SPECS and _is_untouched(revision, set(old_specs) - {spec.name}):
            changes.untouched.append(spec.name)
        else:
            changes.rewordings += _rewordings(old, spec)
            then, now = (
                [it.name for it in machines(each, each.scopes, each.deep_scopes)] for each in (old, spec)
            )
            for name in (it.name for it in plan.to_explore(pair)):
                if name in then:
                    jobs.append(Job(plan, revision, reference, spec.name, old.name, name))
                else:
                    changes.of_scopes.append(
                        Behaviour("gained", spec.name, name, f"the scope {name}", "", "")
                    )
            gone = [] if plan.scope_names else [it for it in then if it not in now]
            changes.of_scopes += [Behaviour("lost", spec.name, it, f"the scope {it}", "", "") for it in gone]
    return jobs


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
