"""`status` without typer, which takes longer to start than the command takes to run."""

import os
import signal
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from getopt import GetoptError, gnu_getopt
from typing import TYPE_CHECKING

from onceward.cli.operating import formatting
from onceward.cli.plain import fail, print_json

if TYPE_CHECKING:
    from onceward.cli.operating.operator import Operator

STORE_VARIABLE = "ONCEWARD_STORE"


def usual_store() -> str:
    from onceward.stores.urls import DEFAULT_URL

    return os.environ.get(STORE_VARIABLE) or DEFAULT_URL


@contextmanager
def open_operator(store: str | None) -> Iterator["Operator"]:
    from onceward.cli.operating.operator import Operator
    from onceward.kernel.errors import Refused, StoreError

    try:
        with closing(Operator(store, usual_store())) as operator:
            yield operator
    except StoreError as error:
        fail(f"{error}; name the store with --store URL" if error.code == "store-not-found" else error)
    except Refused as error:
        fail(error)


def show(run: str | None, store: str | None, as_json: bool) -> None:
    with open_operator(store) as operator:
        report = operator.overview() if run is None else operator.status(run)
    if as_json:
        print_json(report)
    else:
        formatting.show(formatting.overview(report) if run is None else formatting.standing(report))


def show_if_plainly_asked(arguments: Sequence[str]) -> bool:
    """False leaves help and mistakes to the full parser."""
    try:
        options, names = gnu_getopt(list(arguments), "", ["store=", "json"])
    except GetoptError:
        return False
    if len(names) > 1:
        return False
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # It only reads, so there is nothing to tidy up.
    try:
        show(next(iter(names), None), dict(options).get("--store"), "--json" in dict(options))
    except BrokenPipeError:
        os._exit(1)  # An ordinary exit would flush, and complain again.
    return True
