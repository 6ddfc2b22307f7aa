"""`audit`: does a real history keep the rules?"""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from functools import cache
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument

from onceward.cli.terminal import EXIT_STATUS, AsJson, display, fail, print_json, say, show_table
from onceward.cli.tree import enter_tree

if TYPE_CHECKING:
    from onceward.spec.report import Verdict
    from onceward.stores.backend import Backend
    from onceward.tooling.audit.store import Audit

MOST_LOGS = 10


def audit(
    url: Annotated[str, Argument(help="A store, such as sqlite:///orders.db.")], as_json: AsJson = False
) -> None:
    """Verify a store's digest chains, and replay its records through the rules. It never writes."""
    tree = enter_tree()
    from attrs import asdict

    from onceward.kernel.errors import StoreError
    from onceward.spec.mismatch import AdapterError
    from onceward.stores.urls import open_for_reading
    from onceward.tooling.audit import store

    try:
        with closing(open_for_reading(url)) as backend, _progress(backend) as on_record:
            found = store.audit(backend, on_record)
        gaps = _gaps(found)
    except (StoreError, AdapterError) as error:
        fail(error)
    except KeyboardInterrupt:
        found, gaps = store.Audit(), ["interrupted"]
    verdict: Verdict = "violation" if found.disagreement else "incomplete" if gaps else "pass"
    if as_json:
        print_json({"verdict": verdict, "gaps": gaps, **asdict(found), "tree": str(tree)})
    else:
        display().gaps(gaps, in_full=True)
        _show(found)
        say(f"tree {tree}")
        wrong = found.disagreement
        display().verdict(
            verdict, f" {', '.join(wrong.rules) or f'at record {wrong.record}'}" if wrong else ""
        )
    raise typer.Exit(EXIT_STATUS[verdict])


@contextmanager
def _progress(backend: "Backend") -> Iterator[Callable[[], object]]:
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from onceward.cli.progress import LOG_EVERY_SECONDS
    from onceward.tooling.audit.store import length

    total, logged = cache(lambda: sum(length(backend, log) for log in backend.logs())), time.monotonic()
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    ) as bar:
        task = bar.add_task("records", total=None if bar.disable else total())
        done = 0

        def on_record() -> None:
            nonlocal done, logged
            done += 1
            if not bar.disable:
                bar.update(task, completed=done)
            elif time.monotonic() > logged + LOG_EVERY_SECONDS:
                logged = time.monotonic()
                print(f"{done:,} of {total():,} records", file=sys.stderr, flush=True)

        yield on_record


def _show(found: "Audit") -> None:
    from onceward.tooling.specs import SPECS

    if it := found.disagreement:
        say(f"Record {it.record} of {it.log!r} disagrees: {it.reason}\n", "bold red")
        for rule in (rule for spec in SPECS for rule in spec.book.ordered if rule.id in it.rules):
            say(f"{rule.id}: {rule.text}\n")
        if it.differences:
            show_table(
                ["what differs", "model", "record"],
                [[each.path, each.left, each.right] for each in it.differences],
            )
    so_far = " before that one" if found.disagreement else ""
    say(f"{found.records:,} records in {found.logs:,} logs hold{so_far}")


def _gaps(found: "Audit") -> list[str]:
    gaps = [f"the log {log!r}, which is of an unknown kind" for log in found.skipped[:MOST_LOGS]]
    if len(found.skipped) > MOST_LOGS:
        gaps.append(f"{len(found.skipped) - MOST_LOGS:,} more such logs")
    if count := found.under_other_rules:
        gaps.append(f"the decisions in {count:,} records that were made under other rules; their chain holds")
    return gaps if gaps or found.records or found.disagreement else ["the store has no records"]
