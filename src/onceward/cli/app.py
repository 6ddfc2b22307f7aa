"""The list of commands."""

from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from onceward.cli import audit, book, checking, conform, diff, feed, mutants, playing, questions, serving
from onceward.cli.operating.commands import COMMANDS

app = typer.Typer(
    help="A kernel for operations that must not happen twice, checked against its specification.",
    epilog="Exit status: 0 holds, 1 violation, 2 bad usage or input, 3 incomplete or vacuous.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

for command in (
    checking.check,
    checking.explore,
    checking.fuzz,
    checking.simulate,
    checking.prove,
    playing.scenario,
    playing.replay,
    questions.find,
    questions.step,
    mutants.mutants,
    conform.conform,
    diff.diff,
    audit.audit,
    book.book,
    feed.feed,
):
    app.command(epilog=questions.FIND_EPILOG if command is questions.find else app.info.epilog)(command)

app.command(rich_help_panel="Operating a store", epilog=serving.EPILOG)(serving.serve)


class _Operating(TyperCommand):
    """Typer only lists an operator's command, which has its own parser."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        ctx.params = COMMANDS[ctx.info_name].parse(args)
        return []

    def invoke(self, ctx: Any) -> None:
        COMMANDS[ctx.info_name].run(**ctx.params)


for name, operating in COMMANDS.items():
    app.command(name, cls=_Operating, help=operating.run.__doc__, rich_help_panel="Operating a store")(
        lambda: None
    )


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"onceward {version('onceward')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    app(prog_name="onceward")
