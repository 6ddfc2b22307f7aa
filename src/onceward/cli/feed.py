"""`onceward feed`."""

import sys
from contextlib import closing
from typing import Annotated

import typer

from onceward.cli.plain import printable


def feed(
    file: Annotated[
        typer.FileText,
        # A byte that is not UTF-8 must spoil its own line and no other.
        typer.Argument(
            help="One JSON envelope a line, or - for standard input.",
            encoding="utf-8-sig",
            errors="surrogateescape",
        ),
    ],
    store: Annotated[
        str, typer.Option(metavar="URL", help="Keep operations here, and continue those it already holds.")
    ] = "memory://",
) -> None:
    """Drive operations with wire envelopes, and print one JSON line for each."""
    from onceward.kernel.errors import StoreError
    from onceward.runner.feed import Feed, envelope_lines
    from onceward.stores.urls import open_backend

    try:
        with closing(open_backend(store)) as backend:
            operations = Feed(backend)
            for line in envelope_lines(file):
                sys.stdout.buffer.write(operations.answer(line) + b"\n")
                sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise  # The reader has left, which Typer takes quietly.
    except (StoreError, OSError) as error:
        typer.echo(f"onceward feed: {printable(error)}", err=True)
        raise typer.Exit(2) from None
