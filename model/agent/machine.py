"""The steps of a worker, of an operator and of bad luck."""

from typing import Any

from attrs import frozen

from onceward.model.agent.state import Answer, Effect, Result, Run, Scope, Status, Step, script
from onceward.model.authority.values import Table


@frozen
class Resume:
    """A worker calls `run`, and makes its first write."""


@frozen
class Make:
    """The worker calls the model or the tool. Nothing is written."""

    effect: str
    result: Result = "done"


@frozen
class Record:
    """The worker writes a result, with all that follows from it."""

    effect: str


@frozen
class Crash:
    """The worker dies."""


@frozen
class Approve:
    effect: str
    approved: bool = True


@frozen
class Resolve:
    effect: str
    happened: bool


@frozen
class Cancel:
    pass


ACTIONS = (Resume, Make, Record, Crash, Approve, Resolve, Cancel)


def initial(scope: Scope) -> Run:
    effects: dict[str, Effect] = {}
    for agent in range(scope.agents):
        plan, calls, answer = script(scope, agent)
        effects |= {plan: Effect("model"), answer: Effect("model")}
        effects |= {name: Effect(kind) for name, kind in zip(calls, scope.calls, strict=True)}
    return Run(Table(effects), Table({}))


def enabled(scope: Scope, run: Run) -> list[Any]:
    if not run.flying and run == initial(scope):
        return [Resume()]
    may_upset, actions = run.upsets < scope.upsets, list[Any]()
    for name, result in run.flying.items():
        results = [it for it in scope.results if it == "done" or may_upset]
        actions += [Make(name, it) for it in results] if result == "claimed" else [Record(name)]
    if run.flying and may_upset:
        actions.append(Crash())
    if has_ended(scope, run):
        return actions
    if scope.peers or not run.flying:
        actions.append(Resume())
    for name, effect in run.effects.items():
        if effect.kind == "gated" and (name in waiting(scope, run) or not run.flying):
            actions += [Approve(name), Approve(name, approved=False)]
        if effect.status == "unknown":
            actions += [Resolve(name, happened=True), Resolve(name, happened=False)]
    return actions + [Cancel()] * scope.cancels


def step(scope: Scope, run: Run, action: Any) -> Step:
    after, code = run, None
    match action:
        case Resume() if run.flying:
            code = "effect-in-flight"
        case Resume():
            after = claim(scope, run)
        case Make(name, result):
            after = _change(run, name, made=run.effects[name].made + 1)
            after = after._replace(
                flying=Table({**run.flying, name: result}), upsets=run.upsets + (result != "done")
            )
        case Record(name):
            after = claim(scope, _record(run, name))
        case Crash():
            for name in run.flying:
                after = _in_doubt(after, name)
            after = after._replace(flying=Table({}), given_up=frozenset(), upsets=run.upsets + 1)
        case Approve(name, approved) if name in waiting(scope, run):
            after = _change(run, name, approved=approved)
        case Approve(name, approved) if (first := run.effects[name].approved) != approved:
            code = "not-waiting" if first is None else "already-answered"
        case Resolve(name, happened=True):
            after = _change(run, name, status="completed")
        case Resolve(name):
            after = _change(run, name, status="planned", excused=run.effects[name].excused + 1)
        case Cancel():
            after = run._replace(cancelled=True)
    answer = Answer(_status(scope, after), waiting(scope, after), _unknown(after), code)
    return Step(scope, run, action, answer, after)


def claim(scope: Scope, run: Run) -> Run:
    """RUN-5: the write that records a result also starts whatever may now start."""
    for name in due(scope, run):
        if may_start(scope, run, name):
            run = _change(run, name, status="started")
            run = run._replace(flying=Table({**run.flying, name: "claimed"}))
    return run if run.flying else run._replace(given_up=frozenset())


def may_start(scope: Scope, run: Run, name: str) -> bool:
    """RUN-1, RUN-4."""
    effect = run.effects[name]
    if name in run.flying or name in run.given_up or effect.status == "unknown" or run.cancelled:
        return False
    held = sum(
        it.kind == "model" and it.status == "started" for other, it in run.effects.items() if other != name
    )
    return scope.tokens is None or run.tokens + held * (effect.kind == "model") < scope.tokens


def due(scope: Scope, run: Run) -> list[str]:
    """What each agent needs next. One unanswered approval holds its whole reply back (RUN-2)."""
    found = []
    for agent in range(scope.agents):
        plan, calls, answer = script(scope, agent)
        left = [it for it in calls if not _is_over(run.effects[it])]
        if run.effects[plan].status != "completed":
            found.append(plan)
        elif not any(_is_unanswered(run.effects[it]) for it in calls):
            found += left or [answer] * (run.effects[answer].status != "completed")
    return found


def waiting(scope: Scope, run: Run) -> tuple[str, ...]:
    scripts = [script(scope, agent) for agent in range(scope.agents)]
    asked = [it for plan, calls, _ in scripts if run.effects[plan].status == "completed" for it in calls]
    return tuple(it for it in asked if _is_unanswered(run.effects[it]) and not run.cancelled)


def has_ended(scope: Scope, run: Run) -> bool:
    answers = [run.effects[script(scope, agent)[2]] for agent in range(scope.agents)]
    return run.cancelled or all(it.status == "completed" for it in answers)


def _is_unanswered(effect: Effect) -> bool:
    return effect.kind == "gated" and effect.approved is None


def _is_over(effect: Effect) -> bool:
    return effect.status in ("completed", "failed") or effect.approved is False


def _record(run: Run, name: str) -> Run:
    kind, result = run.effects[name].kind, run.flying[name]
    run = run._replace(flying=Table({other: it for other, it in run.flying.items() if other != name}))
    if kind == "model" and result != "raised":
        run = run._replace(tokens=run.tokens + 1)
    if kind == "model" and result != "done":
        run = run._replace(given_up=run.given_up | {name})
    # What may be repeated is harmless in doubt, so for such a tool an exception is a failure like any other.
    if result == "raised" and kind != "idempotent-keyed":
        return _in_doubt(run, name)
    return _change(run, name, status="completed" if result == "done" else "failed")


def _in_doubt(run: Run, name: str) -> Run:
    """RUN-1, RUN-3."""
    kind = run.effects[name].kind
    status: Status = "unknown" if kind in ("irreversible", "gated") else "started"
    return _change(run, name, status=status)._replace(unmetered=run.unmetered + (kind == "model"))


def _change(run: Run, name: str, **fields: Any) -> Run:
    return run._replace(effects=Table({**run.effects, name: run.effects[name]._replace(**fields)}))


def _unknown(run: Run) -> tuple[str, ...]:
    in_doubt = [name for name, it in run.effects.items() if it.status in ("started", "unknown")]
    return tuple(sorted(it for it in in_doubt if run.effects[it].kind != "model" and it not in run.flying))


def _status(scope: Scope, run: Run) -> str:
    if has_ended(scope, run):
        return "cancelled" if run.cancelled else "completed"
    if any(it.status == "unknown" for it in run.effects.values()):
        return "blocked"
    if run.flying:
        return "running"
    if scope.tokens is not None and run.tokens >= scope.tokens:
        return "blocked"
    return "waiting" if waiting(scope, run) else "ready"
