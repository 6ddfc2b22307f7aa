"""Everything that `onceward diff` reports, gathered over every layer whose files have changed."""

import signal
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import Factory, define, frozen

from onceward.spec.declarations import Layer
from onceward.spec.outcomes import Violation
from onceward.spec.pool import killed_at_exit
from onceward.tooling.diff.compare import Behaviour, Comparison, compare
from onceward.tooling.diff.earlier import Earlier, extract
from onceward.tooling.specs import LAYERS


@frozen
class Rewording:
    rule: str
    was: str | None  # None if the rule is new.
    now: str | None  # None if it is gone.


@define
class Changes:
    ref: str
    untouched: list[str] = Factory(list)  # Layers whose files are the same.
    new_layers: list[str] = Factory(list)
    rewordings: list[Rewording] = Factory(list)
    comparisons: list[Comparison] = Factory(list)

    @property
    def behaviours(self) -> list[Behaviour]:
        shortest: dict[tuple[str, ...], Behaviour] = {}
        for it in sorted(
            (it for each in self.comparisons for it in each.behaviours.values()), key=lambda it: len(it.rows)
        ):
            shortest.setdefault(it.key, it)
        return list(shortest.values())

    @property
    def violation(self) -> Violation | None:
        found = [it.violation for it in self.comparisons if it.violation]
        return min(found, key=lambda it: len(it.rows), default=None)

    @property
    def gaps(self) -> list[str]:
        if unfinished := [f"{it.layer} {it.scope}" for it in self.comparisons if not it.complete]:
            return [f"states remain in {', '.join(unfinished)}"]
        witnessed = sum((it.witnessed for it in self.comparisons), Counter[str]())
        rules = [
            rule.id
            for name in {it.layer: None for it in self.comparisons}
            for rule in LAYERS[name].ordered_rules
        ]
        return [f"{rule} is vacuous: its witness was never reached" for rule in rules if not witnessed[rule]]

    @property
    def verdict(self) -> str:
        return "violation" if self.violation else "incomplete" if self.gaps else "pass"


def find_changes(
    root: Path, ref: str, workers: int, seconds: float | None, on_progress: Callable[[int, int], None]
) -> Changes:
    changes, jobs = Changes(ref), []
    with TemporaryDirectory(prefix="onceward-") as name:
        folder = Path(name)
        then = extract(root, ref, folder)
        now = {
            str(it.relative_to(root)): it.read_text(encoding="utf-8") for it in (root / "model").rglob("*.py")
        }
        edited = {file for file in {*then, *now} if then.get(file) != now.get(file)}
        for layer in LAYERS.values():
            if f"model/{layer.name}/__init__.py" not in then:
                changes.new_layers.append(layer.name)
            elif not any(file.startswith(f"model/{layer.name}/") or file.count("/") == 1 for file in edited):
                changes.untouched.append(layer.name)
            else:
                changes.rewordings += _rewordings(Earlier(layer, folder), layer)
                jobs += [(layer.name, scope.name) for scope in layer.scopes]
        changes.comparisons = _compare_all(jobs, folder, workers, seconds, on_progress)
    return changes


def _rewordings(earlier: Earlier, layer: Layer) -> list[Rewording]:
    then, now = (
        {it.id: f"{it.text} {it.reason}" for it in book.rules.values()} for book in (earlier.book, layer.book)
    )
    return [
        Rewording(it, then.get(it), now.get(it))
        for it in sorted({*then, *now})
        if then.get(it) != now.get(it)
    ]


def _compare_all(
    jobs: list[tuple[str, str]],
    folder: Path,
    workers: int,
    seconds: float | None,
    on_progress: Callable[[int, int], None],
) -> list[Comparison]:
    deadline = None if seconds is None else time.time() + seconds
    pool = ProcessPoolExecutor(workers, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN))
    with killed_at_exit(pool):
        futures = [pool.submit(compare, *job, folder, deadline) for job in jobs]
        for done, _ in enumerate(as_completed(futures), 1):
            on_progress(done, len(jobs))
        return [future.result() for future in futures]
