"""Parses the operator's commands. Typer would take longer to start than they take to run.

optparse reads words as typer does, and argparse does not: it refuses an option's value that starts with a
dash, and loses `--` when options and arguments are mixed.
"""

from collections.abc import Callable, Sequence
from optparse import HelpFormatter, Option, OptionParser
from typing import Any, NamedTuple, NoReturn

from onceward.cli.plain import fail

EPILOG = "Exit status: 0 done, 2 refused or bad input."


class Argument(NamedTuple):
    name: str
    help: str
    is_required: bool = True
    is_repeated: bool = False  # Only for a command's one argument, which is then a list.

    def __str__(self) -> str:
        name = self.name.upper() + "..." * self.is_repeated
        return name if self.is_required else f"[{name}]"


class Command(NamedTuple):
    """`run` takes each argument and option by name, and its docstring is the command's help."""

    run: Callable[..., None]
    arguments: Sequence[Argument]
    options: Sequence[Option]

    def parse(self, words: Sequence[str]) -> dict[str, Any]:
        """Exits on `--help`, and on a mistake."""
        parser = _Parser(self)
        options, given = parser.parse_args(list(words))
        values: list[Any] = [given] if given and any(it.is_repeated for it in self.arguments) else [*given]
        if extra := values[len(self.arguments) :]:
            parser.error(f"unexpected argument: {' '.join(extra)}")
        left_out = self.arguments[len(values) :]
        if left_out and left_out[0].is_required:
            parser.error(f"missing argument: {left_out[0]}")
        names = [argument.name for argument in self.arguments]
        return dict.fromkeys(names) | dict(zip(names, values, strict=False)) | vars(options)


class _Parser(OptionParser):
    def __init__(self, command: Command):
        super().__init__(
            prog=f"onceward {command.run.__name__.replace('_', '-')}",
            usage=" ".join(["%prog [OPTIONS]", *map(str, command.arguments)]),
            description=command.run.__doc__,
            option_list=command.options,
            add_help_option=False,
            epilog=EPILOG,
        )
        self.add_option("--help", action="help", help="Show this message and exit.")
        self._arguments = command.arguments

    def format_option_help(self, formatter: HelpFormatter | None = None) -> str:
        arguments = "".join(f"  {it.name.upper():8}{it.help}\n" for it in self._arguments)
        return f"Arguments:\n{arguments}\n" * bool(arguments) + super().format_option_help(formatter)

    def error(self, msg: str) -> NoReturn:
        fail(f"{msg}; see `{self.prog} --help`")
