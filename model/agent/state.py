"""A run, seen from outside. Each agent asks its model, makes the calls in the reply, and asks again."""

from typing import Any, Literal, NamedTuple

from attrs import frozen

from onceward.model.authority.values import Table

Kind = Literal["model", "irreversible", "gated", "idempotent-keyed"]  # A gated call is irreversible too.
Status = Literal["planned", "started", "unknown", "completed", "failed"]
Result = Literal["done", "failed", "raised"]


@frozen
class Scope:
    name: str
    calls: tuple[Kind, ...]  # In each agent's first reply.
    agents: int = 1  # More than one run side by side, as a workflow.
    tokens: int | None = None  # The limit. Each model call reserves one, and costs one.
    upsets: int = 1  # Crashes, and calls that fail or raise.
    results: tuple[Result, ...] = ("done",)
    cancels: bool = False
    peers: bool = False  # A second worker may try to resume while the first is at work.

    @property
    def bounds(self) -> str:
        limit = "" if self.tokens is None else f", tokens {self.tokens}"
        return f"agents {self.agents}, calls {len(self.calls)} each, upsets {self.upsets}{limit}"


class Effect(NamedTuple):
    kind: Kind
    status: Status = "planned"
    approved: bool | None = None
    made: int = 0  # How often the call was really made.
    excused: int = 0  # How often a person has said that it did not happen.


class Run(NamedTuple):
    effects: Table[Effect]
    # The live worker's calls. Each has been claimed, and has a result once it has been made.
    flying: Table[Result | Literal["claimed"]]
    given_up: frozenset[str] = frozenset()  # What that worker will not try again.
    tokens: int = 0
    unmetered: int = 0
    cancelled: bool = False
    upsets: int = 0


class Answer(NamedTuple):
    """What an operator sees afterwards, and what the step itself came to."""

    status: str
    waiting: tuple[str, ...]
    unknown: tuple[str, ...]
    code: str | None = None
    one_write: bool = True


class Step(NamedTuple):
    scope: Scope
    before: Run
    action: Any
    answer: Answer
    after: Run

    @property
    def claimed(self) -> list[str]:
        return [name for name in self.after.flying if name not in self.before.flying]


def script(scope: Scope, agent: int) -> tuple[str, list[str], str]:
    """The names of one agent's effects, in order."""
    name = chr(ord("a") + agent)
    return f"{name}-plan", [f"{name}-call{at}" for at in range(len(scope.calls))], f"{name}-answer"
