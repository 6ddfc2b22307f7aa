"""How a scenario sets the authority runtime up, and which steps it may take."""

from collections.abc import Callable, Collection, Iterable
from typing import Any, get_args, get_type_hints

from attrs import evolve, frozen

from onceward.adapters.authority import translation, variations
from onceward.adapters.authority.disks import SCOPE_ON, store_of
from onceward.adapters.scratch import Store
from onceward.kernel.authority import dimensions
from onceward.kernel.errors import InvalidInput
from onceward.model.authority import actions, enabled
from onceward.model.authority.actions import Scope
from onceward.model.authority.state import Answer, Canon, Code, Globs, Limits, Probed, Report, World
from onceward.model.authority.transitions.budgets import DIMENSIONS
from onceward.model.authority.transitions.lifecycle import ALLOWLIST, OPERATIONS
from onceward.model.authority.values import EMPTY, Table
from onceward.runner.kernel import Kernel
from onceward.spec.declarations import Staging
from onceward.spec.mismatch import Unaccepted

NEEDS = {
    actions.Issue: "no run under way",
    actions.Run: "a permit, and no run under way",
    actions.Execute: "calls to answer, and one report of the right kind for each",
    actions.Record: "reports to record",
    actions.Read: "a write to make, and not to have read already",
    actions.Share: "no run under way, and a peer that has a permit",
    actions.Crash: "a run under way, and no peer between its Read and its write",
    actions.Disconnect: "a ticket, and no writer between its Read and its write",
    actions.Tamper: "a permit, and no run under way",
}
HEADLINES = frozenset({*get_args(get_type_hints(Answer)["outcome"]), *get_args(Code)})


@frozen
class Setup:
    nodes: Table[Limits] = Table(a=EMPTY, b=EMPTY)  # noqa: RUF009
    writers: tuple[str, ...] = ("A", "B")
    limits: Limits = EMPTY
    allowed_paths: Globs | None = None
    openspec: Table[str] = EMPTY
    git_candidate: str | None = None
    store: Store = "sqlite"  # Where the public API plays it.


def setup_of(scope: Scope) -> Setup:
    writers, store = tuple(scope.menus), store_of(scope)
    return Setup(scope.nodes, writers, scope.limits, scope.allowed_paths, *scope.canon, store)


def scope_of(setup: Setup) -> Scope:
    if not setup.writers or not all(setup.writers):
        raise ValueError("`writers` must name at least one writer, and each by a name")
    scope = Scope(
        SCOPE_ON.get(setup.store, "scenario"),
        setup.nodes,
        Table(dict.fromkeys(setup.writers, ())),
        fault_actions=get_args(actions.FaultAction),
        keeps_permits=True,
        limits=setup.limits,
        allowed_paths=setup.allowed_paths,
        canon=Canon(setup.openspec, setup.git_candidate),
    )
    named = [name for limits in (setup.limits, *setup.nodes.values()) for name in limits]
    _refuse_unknown("dimension", named, DIMENSIONS)
    if set(named) <= dimensions.DIMENSIONS.keys() and (why := _unaccepted(lambda: _create(scope))):
        raise ValueError(why)
    return scope


def _create(scope: Scope) -> None:
    with Kernel.open("memory://") as kernel:
        translation.create(kernel, scope)


def _unaccepted(give: Callable[[], object]) -> Unaccepted | None:
    """Why the kernel turns an input down. If it fails in any other way, playing the step will show that."""
    try:
        give()
    except Exception as error:
        return Unaccepted(error.detail) if isinstance(error, InvalidInput) else None
    return None


def _refuse_unknown(noun: str, names: Iterable[str | None], known: Collection[str]) -> None:
    for name in names:
        if name is not None and name not in known:
            raise ValueError(f"the model has no {noun} {name!r:.60}; it has {', '.join(known)}")


def objection(scope: Scope, world: World, action: Any) -> str | None:
    for name in (getattr(action, "writer", None), getattr(action, "peer", None)):
        if name is not None and name not in world.writers:
            return f"there is no writer {name!r}; there are {', '.join(world.writers)}"
    try:
        is_possible = _is_possible(scope, world, action)
    except ValueError as error:
        return str(error)
    if is_possible:
        return _unaccepted(lambda: _translate(action))
    return f"{action.writer} needs {NEEDS[type(action)]}" if type(action) in NEEDS else "a run is under way"


def _translate(action: Any) -> None:
    if isinstance(action, actions.Issue):
        translation.kernel_operation(action.operation)
    for report in action.reports if isinstance(action, actions.Execute) else ():
        dimensions.parse_amounts("usage", report.usage)


def _is_possible(scope: Scope, world: World, action: Any) -> bool:
    match action:
        case actions.Look() | actions.Wait():
            return True
        case actions.Issue(writer, operation):
            _refuse_unknown("operation", [operation.name], OPERATIONS)
            _refuse_unknown("cause", operation.causes, ALLOWLIST)
            _refuse_unknown(
                "dimension", [name for it in operation.effects for name in it.reserve], DIMENSIONS
            )
            return not world.writers[writer].attempt
        case actions.Share(writer, peer):
            return writer != peer and not world.writers[writer].attempt and bool(world.writers[peer].permit)
        case actions.Execute(writer, reports):
            attempt = world.writers[writer].attempt
            if not attempt or attempt.reports or len(attempt.calls) != len(reports):
                return False
            return all(
                _answers(call.verb, report) for call, report in zip(attempt.calls, reports, strict=True)
            )
    return action in enabled(evolve(scope, reports=()), world)


def _answers(verb: str, report: Report) -> bool:
    _refuse_unknown("dimension", report.usage, DIMENSIONS)
    _refuse_unknown("cause", [report.cause], ALLOWLIST)
    if report.kind == "no-usage" and report.value not in (None, *translation.BAD_USAGES):
        raise ValueError(f"a no-usage report's value is one of {', '.join(translation.BAD_USAGES)}")
    if report.kind in ("raised", "no-usage", "nothing-to-undo", *get_args(Probed)) and (
        report.usage or report.paths
    ):
        raise ValueError(f"a report of kind {report.kind} has no usage or paths")
    if report.kind == "nothing-to-undo":
        return verb == "compensate"
    return (verb == "probe") == (report.kind in get_args(Probed))


STAGING = Staging(Setup, setup_of, scope_of, get_args(actions.Action), objection, HEADLINES, variations.vary)
