"""A run, seen from outside. Each agent asks its model, makes the calls in the reply, and asks again."""

from typing import Any, Literal, NamedTuple

from attrs import frozen

from onceward.model.authority.values import Table

Kind = Literal["model", "irreversible", "gated", "idempotent-keyed"]  # A gated call is irreversible too.
Status = Literal["planned", "started", "unknown", "completed", "failed", "skipped"]
Result = Literal["done", "failed", "raised"]


@frozen
class Scope:
    name: str
    calls: tuple[Kind, ...]  # In each agent's first reply.
    agents: int = 1  # More than one run side by side, as a workflow.
    tokens: int | None = None  # The limit. Each model call reserves one, and costs one.
    faults: int = 1  # Crashes, and calls that fail or raise.
    results: tuple[Result, ...] = ("done",)
    cancels: bool = False
    peers: bool = False  # A second worker may try to resume while the first is at work.
    twins: bool = False  # Calls of one kind have the same arguments, so the model repeats itself.
    short_forms: bool = False  # The operator may answer without naming the call.

    @property
    def bounds(self) -> str:
        limit = "" if self.tokens is None else f", tokens {self.tokens}"
        return f"agents {self.agents}, calls {len(self.calls)} each, faults {self.faults}{limit}"


class Effect(NamedTuple):
    kind: Kind
    status: Status = "planned"
    approved: bool | None = None
    marked: bool = False  # The person who is asked about it is told that it is a repeat.
    doubted: bool = False  # It has been in doubt.
    resent: bool = False  # An earlier attempt, under the same key, may have happened.
    made: int = 0  # How often the call was really made.
    excused: int = 0  # How often a person has said that it did not happen.


class Run(NamedTuple):
    effects: Table[Effect]
    # The live worker's calls. Each has been claimed, and has a result once it has been made.
    in_flight: Table[Result | Literal["claimed"]]
    given_up: frozenset[str] = frozenset()  # What that worker will not try again.
    stalled: bool = False  # The last worker left a call unmade, and nobody has acted since.
    tokens: int = 0
    unmetered: int = 0
    cancelled: bool = False
    faults: int = 0


class Answer(NamedTuple):
    """What an operator sees afterwards, and what the step itself came to."""

    status: str
    waiting: tuple[str, ...]
    unknown: tuple[str, ...]
    repeats: tuple[str, ...]  # Those of the waiting that are marked.
    code: str | None = None
    one_write: bool = True


class Step(NamedTuple):
    before: Run
    action: Any
    answer: Answer
    after: Run
    scope: Scope

    @property
    def claimed(self) -> list[str]:
        return [name for name in self.after.in_flight if name not in self.before.in_flight]


def script(scope: Scope, agent: int) -> tuple[str, list[str], str]:
    """The names of one agent's effects, in order."""
    name = chr(ord("a") + agent)
    return f"{name}-plan", [f"{name}-call{at}" for at in range(len(scope.calls))], f"{name}-answer"


def twins(scope: Scope, run: Run, name: str) -> list[Effect]:
    """The other calls, by any agent, of the same tool with the same arguments."""
    kind = run.effects[name].kind
    same = [it for other, it in run.effects.items() if other != name and it.kind == kind]
    return same if scope.twins and kind != "model" else []


def siblings(scope: Scope, run: Run, name: str) -> list[Effect]:
    """The calls of the reply that holds this one."""
    replies = [script(scope, agent)[1] for agent in range(scope.agents)]
    return [run.effects[it] for calls in replies if name in calls for it in calls]
