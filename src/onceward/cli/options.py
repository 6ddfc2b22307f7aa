"""The options of the checking commands, each written once. A command names those that it takes."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from typer import Option

from onceward.cli.sources import IMPL_TIMEOUT, Impl, ImplCommand, ImplTimeout, Source, SpecOption
from onceward.cli.terminal import AsJson

Seed = Annotated[int | None, Option(help="Seed for sampling: the same seed, the same run. `fuzz` picks one.")]
Jobs = Annotated[int | None, Option(min=1, max=256, help="Processes to use.", show_default="one per core")]
Seconds = Annotated[float | None, Option(min=0, max=10**7, help="Stop after this long.")]
Shard = Annotated[str, Option(metavar="I/N", help="Do the I-th of N equal shares of the work.")]
Rules = Annotated[
    list[str] | None, Option("--rule", metavar="ID", help="Check only this rule. May be repeated.")
]
Layers = Annotated[list[str] | None, Option("--layer", metavar="NAME", help="Check only this layer.")]
Scopes = Annotated[
    list[str] | None, Option("--scope", metavar="NAME", help="Check only this scope or workload.")
]
WriterCount = Annotated[int | None, Option(metavar="N", help="With this many writers.", show_default=False)]
Symmetry = Annotated[
    bool | None,
    Option(help="Visit once the states that differ only in their writers' names.", show_default=False),
]
StoreUrl = Annotated[
    str | None,
    Option("--store", metavar="URL", help="Simulate on this store, in scratch logs of its own."),
]
MaxStates = Annotated[int, Option(min=1, help="Stop exploring a scope at this many states.")]
MAX_STATES = 2_000_000
ModelOnly = Annotated[
    bool, Option("--model-only", help="Leave the kernel out, to try a rule before it has it.")
]
Corpus = Annotated[
    Path | None,
    Option(metavar="DIR", file_okay=False, help="Start fuzzing from the walks kept here, and keep the best."),
]
Junit = Annotated[Path | None, Option(metavar="FILE", dir_okay=False, help="Also write a JUnit XML report.")]
Verbose = Annotated[
    bool, Option("--verbose", "-v", help="Print the tables and lists that are left out for length.")
]


class Options(NamedTuple):
    """In the order of `--help`. One that a command does not take is at its default."""

    seconds: Seconds = None
    seed: Seed = 0
    jobs: Jobs = None
    shard: Shard = "1/1"
    rules: Rules = None
    layers: Layers = None
    scopes: Scopes = None
    writers: WriterCount = None
    symmetry: Symmetry = None
    max_states: MaxStates = MAX_STATES
    model_only: ModelOnly = False
    corpus: Corpus = None
    store: StoreUrl = None
    junit: Junit = None
    verbose: Verbose = False
    as_json: AsJson = False
    spec: SpecOption = None
    impl: Impl = None
    impl_cmd: ImplCommand = None
    impl_timeout: ImplTimeout = IMPL_TIMEOUT

    @property
    def source(self) -> Source:
        reduces = self.symmetry is not False
        return Source(self.spec, self.impl, self.impl_cmd, self.impl_timeout, self.writers, reduces)

    @property
    def again(self) -> str:
        """Those that say what is checked, as they would be typed again."""
        return self.source.options + " --model-only" * self.model_only


SOURCE = ("spec", "impl", "impl_cmd", "impl_timeout")


def taking(*names: str, **defaults: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Makes a command of a function whose first parameter is `Options`. Any others are the command's own."""
    known = inspect.signature(Options).parameters
    assert known.keys() >= {*names, *defaults}
    shared = [
        it.replace(kind=it.KEYWORD_ONLY, default=defaults.get(name, it.default))
        for name, it in known.items()
        if name in names or name in defaults
    ]

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        def command(**given: Any) -> None:
            function(Options(**{it.name: given.pop(it.name) for it in shared}), **given)

        _, *own = inspect.signature(function).parameters.values()
        command.__name__, command.__doc__ = function.__name__, function.__doc__
        command.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        command.__annotations__ = {}
        return command

    return decorate
