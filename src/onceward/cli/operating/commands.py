"""The operator's commands. None of them calls a model or a tool."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from itertools import chain
from optparse import Option
from typing import TYPE_CHECKING

from onceward.cli.operating import formatting
from onceward.cli.operating.formatting import Report
from onceward.cli.operating.parser import Argument, Command
from onceward.cli.plain import fail, print_json

if TYPE_CHECKING:
    from onceward.cli.operating.operator import Operator

STORE_VARIABLE = "ONCEWARD_STORE"


def status(
    run: str | None,
    state: str | None,
    older_than: str | None,
    metadata: list[str] | None,
    shows_all: bool,
    store: str | None,
    as_json: bool,
) -> None:
    """Show what needs attention, what was spent, and the next command to type."""
    from onceward.cli.operating import filters

    is_filtered = (state, older_than, metadata) != (None, None, None)
    if run is not None and (shows_all or is_filtered):
        fail("name a run or give filters, but not both")
    with _operator(store, only_reads=True) as operator:
        wanted = filters.parse(state, older_than, metadata)
        report = operator.overview(wanted, shows_all=shows_all) if run is None else operator.status(run)
    if as_json:
        print_json(report)
    else:
        formatting.show(
            formatting.overview(report, is_filtered=is_filtered) if run is None else formatting.status(report)
        )


def log(run: str, store: str | None, as_json: bool) -> None:
    """Tell a run's story, from its first record. Long texts are whole only with --json."""
    with _operator(store, only_reads=True) as operator:
        if as_json:
            print_json({"run_id": run, "events": [event._asdict() for event in operator.events(run)]})
        else:
            formatting.show(map(formatting.event, operator.events(run)))


def approve(
    run: str,
    call: str | None,
    arguments: str | None,
    reason: str,
    by: str | None,
    store: str | None,
    as_json: bool,
) -> None:
    """Allow a call that waits. It runs when the run is resumed."""
    edited = None if arguments is None else _json_object("--arguments", arguments)
    with _operator(store) as operator:
        report = operator.answer(run, call, approved=True, reason=reason, by=_who(by), arguments=edited)
    _acknowledge(report, formatting.answer(report["answer"]), as_json)


def deny(run: str, call: str | None, reason: str, by: str | None, store: str | None, as_json: bool) -> None:
    """Refuse a call that waits. The model gets an error result, and the run goes on."""
    with _operator(store) as operator:
        report = operator.answer(run, call, approved=False, reason=reason, by=_who(by))
    _acknowledge(report, formatting.answer(report["answer"]), as_json)


def resolve(
    run: str,
    effect: str | None,
    happened: bool,
    not_happened: bool,
    result: str | None,
    by: str | None,
    store: str | None,
    as_json: bool,
) -> None:
    """Say whether an effect whose outcome is unknown happened."""
    if happened == not_happened:
        fail("say either --happened or --not-happened")
    with _operator(store) as operator:
        report = operator.resolve(run, effect, happened=happened, value=result, by=_who(by))
    _acknowledge(report, formatting.ruling(report), as_json)


def raise_limit(run: str, limit: str, by: str | None, store: str | None, as_json: bool) -> None:
    """Give a run more budget. A spent run goes on when it is resumed."""
    with _operator(store) as operator:
        report = operator.raise_limit(run, limit, _who(by))
    _acknowledge(report, f"The limit is now {limit}.", as_json)


def cancel(run: str, by: str | None, store: str | None, as_json: bool) -> None:
    """End a run and all its sub-agents, and report what is still in flight."""
    with _operator(store) as operator:
        report = operator.cancel(run, _who(by))
    _acknowledge(report, formatting.cancellation(report), as_json)


def delete(run: list[str], thread: bool, no_scrub: bool, store: str | None, as_json: bool) -> None:
    """Erase runs, guarded calls or threads for good. Their ids can never run again."""
    with _operator(store) as operator:
        report = (operator.delete_threads if thread else operator.delete)(run, scrub=not no_scrub)
    _show(report, [f"Erased {it}." for it in report["erased"]], as_json)


def prune(
    state: str | None,
    older_than: str | None,
    metadata: list[str] | None,
    with_memory: bool,
    yes: bool,
    store: str | None,
    as_json: bool,
) -> None:
    """Say which finished runs and guarded calls are older than an age. With --yes, erase them for good."""
    from onceward.cli.operating import filters

    if older_than is None:
        fail("say how old they must be, as in --older-than 90d")
    with _operator(store, only_reads=not yes) as operator:
        wanted = filters.parse(state, older_than, metadata)
        report = operator.prune(wanted, dry_run=not yes, with_memory=with_memory)
    _show(report, formatting.pruning(report), as_json)


def migrate(store: str | None, as_json: bool) -> None:
    """Bring a store to today's format now, and index its runs. Stop the workers of earlier releases first."""
    with _operator(store) as operator:
        report = operator.migrate()
    _show(report, [formatting.migration(report)], as_json)


@contextmanager
def _operator(store: str | None, *, only_reads: bool = False) -> Iterator["Operator"]:
    # Imported late, so that the other commands do not depend on a working kernel.
    from onceward.cli.operating.operator import Operator
    from onceward.kernel.errors import Refused, StoreError
    from onceward.stores.urls import DEFAULT_URL

    try:
        with closing(
            Operator(store, os.environ.get(STORE_VARIABLE) or DEFAULT_URL, only_reads=only_reads)
        ) as operator:
            yield operator
    except StoreError as error:
        fail(f"{error}; name the store with --store URL" if error.code == "store-not-found" else error)
    except Refused as error:
        fail(error)


def _json_object(option: str, text: str) -> dict[str, object]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        fail(f"{option} is not JSON: {error}")
    return value if isinstance(value, dict) else fail(f"{option} must be one JSON object")


def _who(by: str | None) -> str:
    from getpass import getuser

    try:
        return getuser() if by is None else by
    except (KeyError, OSError):  # A container's user may have no name.
        return ""


def _acknowledge(report: Report, sentence: str, as_json: bool) -> None:
    _show(report, chain([sentence, ""], formatting.status(report)), as_json)


def _show(report: Report, lines: Iterable[str], as_json: bool) -> None:
    if as_json:
        print_json(report)
    else:
        formatting.show(lines)


def _flag(name: str, help: str, dest: str | None = None) -> Option:
    return Option(name, dest=dest, action="store_true", default=False, help=help)


_RUN = Argument("run", "The id of a run or a guarded call.")
_RUN_OR_SUBJECT = Argument("run", "The id of a run, a guarded call or a Kernel subject.")
_ANY_RUN = Argument("run", "Without it, the whole store.", is_required=False)
_CALL = Argument(
    "call", "The id that `status` shows. Not needed if the run has asked about no other.", is_required=False
)
_EFFECT = Argument("effect", "Not needed if no other has ever been unknown.", is_required=False)
_REASON = Option(
    "--reason", metavar="TEXT", default="", help="Kept in the log. The model is told why it was denied."
)
_LIMIT = Argument("limit", "The new limit, such as tokens=9000, usd=2.50 or commands=none.")
_BY = Option("--by", metavar="NAME", help="Who gives this answer, for the log. By default your login name.")
_ARGUMENTS = Option("--arguments", metavar="JSON", help="Run it with these, in place of all the model's.")
_RULING = (
    _flag("--happened", "It did, and will never be run again."),
    _flag("--not-happened", "It did not, and its worker has stopped. It will be run again."),
    Option("--result", metavar="TEXT", help="What it returned, if it happened."),
)
_TO_ERASE = Argument("run", "The ids of runs or guarded calls.", is_repeated=True)
_NO_SCRUB = _flag("--no-scrub", "Leave their bytes in the files until the next delete or prune.")
_THREADS = _flag("--thread", "They are the ids of threads: erase each, with all of its runs.")
_FILTERS = (
    Option("--state", metavar="STATE", help="Only those in this state, such as blocked, waiting or failed."),
    Option(
        "--older-than", metavar="AGE", help="Only those in their state for so long, such as 30m, 12h or 90d."
    ),
    Option(
        "--metadata", metavar="NAME=VALUE", action="append", help="Only runs with this. It may be repeated."
    ),
)
_ALL = _flag("--all", "Also list all that has ended, and not just the latest.", dest="shows_all")
_PRUNING = (
    _flag("--with-memory", "Also erase runs that wrote to long-term memory, and those notes."),
    _flag("--yes", "Erase them. Without this, nothing is changed."),
)
_COMMON = (
    Option(
        "--store",
        metavar="URL",
        help=f"It must exist. By default ${STORE_VARIABLE}, or else sqlite:///onceward.db.",
    ),
    _flag("--json", "Print one JSON object instead of the report.", dest="as_json"),
)

COMMANDS = {
    "status": Command(status, [_ANY_RUN], [*_FILTERS, _ALL, *_COMMON]),
    "log": Command(log, [_RUN_OR_SUBJECT], _COMMON),
    "approve": Command(approve, [_RUN, _CALL], [_ARGUMENTS, _REASON, _BY, *_COMMON]),
    "deny": Command(deny, [_RUN, _CALL], [_REASON, _BY, *_COMMON]),
    "resolve": Command(resolve, [_RUN_OR_SUBJECT, _EFFECT], [*_RULING, _BY, *_COMMON]),
    "raise-limit": Command(raise_limit, [_RUN, _LIMIT], [_BY, *_COMMON]),
    "cancel": Command(cancel, [_RUN_OR_SUBJECT], [_BY, *_COMMON]),
    "delete": Command(delete, [_TO_ERASE], [_THREADS, _NO_SCRUB, *_COMMON]),
    "prune": Command(prune, [], [*_FILTERS, *_PRUNING, *_COMMON]),
    "migrate": Command(migrate, [], _COMMON),
}
