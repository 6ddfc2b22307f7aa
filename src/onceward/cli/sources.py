"""What a checking command is about: onceward's own specs or a user's, and which implementation."""

import shlex
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from onceward.cli.terminal import fail
from onceward.cli.tree import enter_tree

if TYPE_CHECKING:
    from onceward.spec.display import Display
    from onceward.spec.rules import Rule
    from onceward.spec.target import Pair

_PANEL = "Your own system"
SpecOption = Annotated[
    str | None,
    Option("--spec", metavar="FILE_OR_MODULE:NAME", help="Your spec, and not ours.", rich_help_panel=_PANEL),
]
Impl = Annotated[
    str | None,
    Option("--impl", metavar="FILE_OR_MODULE:NAME", help="Your adapter's class.", rich_help_panel=_PANEL),
]
ImplCommand = Annotated[
    str | None,
    Option("--impl-cmd", metavar="COMMAND", help="A program that speaks JSON lines.", rich_help_panel=_PANEL),
]
ImplTimeout = Annotated[
    float,
    Option(
        "--impl-timeout",
        min=0.01,
        max=86_400,
        help="Seconds for each of its replies.",
        rich_help_panel=_PANEL,
    ),
]
IMPL_TIMEOUT = 10.0


class Source(NamedTuple):
    """Only names, so that it can cross to a worker, which loads them for itself."""

    spec: str | None = None
    impl: str | None = None
    command: str | None = None
    timeout: float = IMPL_TIMEOUT
    writers: int | None = None
    symmetry: bool = True

    @property
    def is_ours(self) -> bool:
        """Our specs, against our product."""
        return (self.spec, self.impl, self.command) == (None, None, None)

    @property
    def options(self) -> str:
        """As they would be typed again."""
        named = {"--spec": self.spec, "--impl": self.impl, "--impl-cmd": self.command}
        return "".join(f" {option} {shlex.quote(it)}" for option, it in named.items() if it is not None)

    def enter(self) -> Path:
        """Loads it, or exits with the reason. Returns the tree that is checked."""
        from onceward.spec.loading import LoadError, load
        from onceward.spec.sizing import SizingError

        if self.impl is not None and self.command is not None:
            fail("give --impl or --impl-cmd, not both")
        try:
            tree = enter_tree() if self.spec is None else Path(load(self.spec, "spec")[1].__file__ or "")
            self.pairs()
        except (LoadError, SizingError) as error:
            fail(error)
        return tree

    def pairs(self) -> "Sequence[Pair]":
        """With `writers`, only those that have a number of writers to set."""
        return _pairs(self)

    def display(self) -> "Display":
        from onceward.spec.display import Display

        return Display() if self.spec else Display(locate=self._locate)

    def headlines(self) -> dict[str, str]:
        if self.spec:
            return {}
        from onceward.tooling.specs import HEADLINES

        return HEADLINES

    def _locate(self, rule: "Rule[Any]", model_only: bool) -> Iterable[tuple[str, object]]:
        from onceward.tooling.traceability import in_model, in_product

        yield "model", in_model(rule)
        yield from (("kernel", it) for it in (in_product(rule.id) if self.is_ours and not model_only else ()))


@cache
def _pairs(source: Source) -> "Sequence[Pair]":
    from attrs import evolve

    from onceward.spec.declarations import Spec
    from onceward.spec.loading import LoadError, load
    from onceward.spec.pipe import Program
    from onceward.spec.sizing import adjusted
    from onceward.spec.target import Pair

    if source.spec is None:
        from onceward.tooling.specs import PAIRS, SPECS

        if source.is_ours:
            return [
                evolve(PAIRS[it.name], spec=it) for it in adjusted(SPECS, source.writers, source.symmetry)
            ]
        specs = SPECS
    elif not isinstance((specs := [load(source.spec, "spec")[0]])[0], Spec):
        raise LoadError(f"{source.spec} is a {type(specs[0]).__name__}, not an onceward.spec.Spec")
    specs = adjusted(specs, source.writers, source.symmetry)
    if source.command is not None:
        return [Pair(it, Program(it, source.command, timeout=source.timeout)) for it in specs]
    adapter = None if source.impl is None else load(source.impl, "Adapter")[0]
    if source.impl is not None and not callable(adapter):
        raise LoadError(f"{source.impl} must be an adapter's class, or a function that makes a new adapter")
    return [Pair(it, adapter) for it in specs]
