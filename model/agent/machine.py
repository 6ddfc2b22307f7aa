"""The steps of a worker, of an operator and of bad luck."""

from typing import Any

from attrs import frozen

from onceward.model.agent.state import (
    Answer,
    Effect,
    Result,
    Run,
    Scope,
    Status,
    script,
    siblings,
    twins,
)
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
    """An empty `effect` is the short form, which names no call."""

    effect: str
    approved: bool = True


@frozen
class Resolve:
    effect: str
    happened: bool


@frozen
class Cancel:
    pass


Action = Resume | Make | Record | Crash | Approve | Resolve | Cancel


def initial(scope: Scope) -> Run:
    effects: dict[str, Effect] = {}
    for agent in range(scope.agents):
        plan, calls, answer = script(scope, agent)
        effects |= {plan: Effect("model"), answer: Effect("model")}
        effects |= {name: Effect(kind) for name, kind in zip(calls, scope.calls, strict=True)}
    return Run(Table(effects), Table({}))


def enabled(scope: Scope, run: Run) -> list[Action]:
    if not run.in_flight and run == initial(scope):
        return [Resume()]
    may_fail = run.faults < scope.faults
    actions: list[Action] = []
    for name, result in run.in_flight.items():
        results = [it for it in scope.results if it == "done" or may_fail]
        actions += [Make(name, it) for it in results] if result == "claimed" else [Record(name)]
    if run.in_flight and may_fail:
        actions.append(Crash())
    for name in _and_the_short_form(scope, _awaiting_a_ruling(run)):
        actions += [Resolve(name, happened=True), Resolve(name, happened=False)]
    if has_ended(scope, run):
        return actions
    if scope.peers or not run.in_flight:
        actions.append(Resume())
    gated = [name for name, it in run.effects.items() if it.kind == "gated"]
    for name in _and_the_short_form(scope, list(waiting(scope, run)) if run.in_flight else gated):
        actions += [Approve(name), Approve(name, approved=False)]
    if scope.cancels:
        actions.append(Cancel())
    return actions


def _and_the_short_form(scope: Scope, names: list[str]) -> list[str]:
    return [*names, ""] if names and scope.short_forms else names


def step(scope: Scope, run: Run, action: Action) -> tuple[Run, Answer]:
    after, code = run, None
    match action:
        case Resume() if run.in_flight:
            code = "effect-in-flight"
        case Resume():
            after = claim(scope, run)
        case Make(name, result):
            after = _change(run, name, made=run.effects[name].made + 1)
            after = after._replace(
                in_flight=Table({**run.in_flight, name: result}), faults=run.faults + (result != "done")
            )
        case Record(name):
            after = claim(scope, _record(scope, run, name))
        case Crash():
            for name in run.in_flight:
                after = _in_doubt(after, name)
            after = after._replace(in_flight=Table({}), given_up=frozenset(), faults=run.faults + 1)
        case Approve(name, approved):
            after, code = _answer(scope, run, name, approved)
        case Resolve(name, happened):
            after, code = _rule(run, name, happened)
        case Cancel():
            after = run._replace(cancelled=True, stalled=False)
    asking = waiting(scope, after)
    repeats = tuple(it for it in asking if after.effects[it].marked)
    return after, Answer(_status(scope, after), asking, _unknown(after), repeats, code)


def _answer(scope: Scope, run: Run, name: str, approved: bool) -> tuple[Run, str | None]:
    """RUN-2, RUN-8."""
    meant = [it for it in asked(scope, run) if name in ("", it)]
    if len(meant) != 1:
        return run, "call-ambiguous" if meant else "not-waiting"
    first = run.effects[meant[0]].approved
    if first is None:
        return _change(run, meant[0], approved=approved)._replace(stalled=False), None
    return run, None if first == approved else "already-answered"


def _rule(run: Run, name: str, happened: bool) -> tuple[Run, str | None]:
    """RUN-1, RUN-8. "It did not happen" is said of one attempt, so it does not carry over to the next."""
    meant = [other for other, it in run.effects.items() if it.doubted and name in ("", other)]
    effect = run.effects[meant[0]]
    if len(meant) > 1 or (not name and not happened and effect.excused):
        return run, "call-ambiguous"
    run = run._replace(stalled=False)
    if happened:
        return _change(run, meant[0], status="completed"), None
    return _change(run, meant[0], status="planned", excused=effect.excused + 1), None


def claim(scope: Scope, run: Run) -> Run:
    """RUN-5: the write that records a result also starts whatever may now start."""
    for name in due(scope, run):
        if _is_skipped(scope, run, name):
            return claim(scope, _change(run, name, status="skipped"))
        if may_start(scope, run, name):
            is_a_tool, was_started = run.effects[name].kind != "model", run.effects[name].status == "started"
            run = _change(run, name, status="started", resent=is_a_tool and was_started)
            run = run._replace(in_flight=Table({**run.in_flight, name: "claimed"}))
    if run.in_flight:
        return run._replace(stalled=False)
    return run._replace(given_up=frozenset(), stalled=bool(due(scope, run)) and not run.cancelled)


def _is_skipped(scope: Scope, run: Run, name: str) -> bool:
    """RUN-6, RUN-7. A call that a person approved runs, whatever became of the others."""
    effect = run.effects[name]
    if effect.status != "planned" or effect.approved or run.cancelled:
        return False
    after_a_denial = any(it.approved is False for it in siblings(scope, run, name))
    return after_a_denial or any(it.status == "completed" for it in twins(scope, run, name))


def may_start(scope: Scope, run: Run, name: str) -> bool:
    """RUN-1, RUN-4, RUN-6."""
    effect = run.effects[name]
    if name in run.in_flight or name in run.given_up or effect.status == "unknown" or run.cancelled:
        return False
    if not effect.approved and any(_may_yet_happen(it) for it in twins(scope, run, name)):
        return False
    if scope.tokens is None:
        return True
    others = [it for other, it in run.effects.items() if other != name]
    held = (
        sum(it.kind == "model" and it.status == "started" for it in others) if effect.kind == "model" else 0
    )
    return run.tokens + held < scope.tokens


def due(scope: Scope, run: Run) -> list[str]:
    """What each agent needs next. One unanswered approval holds its whole reply back (RUN-2)."""
    found = []
    for agent in range(scope.agents):
        plan, calls, answer = script(scope, agent)
        left = [it for it in calls if not _is_over(run.effects[it])]
        if run.effects[plan].status != "completed":
            found.append(plan)
        elif any(_is_unanswered(run.effects[it]) for it in calls):
            continue
        elif left:
            found += left
        elif run.effects[answer].status != "completed":
            found.append(answer)
    return found


def asked(scope: Scope, run: Run) -> list[str]:
    """Each call that a person has ever been asked about."""
    scripts = [script(scope, agent) for agent in range(scope.agents)]
    named = [it for plan, calls, _ in scripts if run.effects[plan].status == "completed" for it in calls]
    return [it for it in named if run.effects[it].kind == "gated"]


def waiting(scope: Scope, run: Run) -> tuple[str, ...]:
    return tuple(it for it in asked(scope, run) if _is_unanswered(run.effects[it]) and not run.cancelled)


def has_ended(scope: Scope, run: Run) -> bool:
    answers = [run.effects[script(scope, agent)[2]] for agent in range(scope.agents)]
    return run.cancelled or all(it.status == "completed" for it in answers)


def _is_unanswered(effect: Effect) -> bool:
    return effect.kind == "gated" and effect.approved is None


def _is_over(effect: Effect) -> bool:
    return effect.status in ("completed", "failed", "skipped") or effect.approved is False


def _may_yet_happen(effect: Effect) -> bool:
    return effect.status in ("started", "unknown") or (effect.status == "planned" and effect.excused > 0)


def _record(scope: Scope, run: Run, name: str) -> Run:
    effect, result = run.effects[name], run.in_flight[name]
    run = run._replace(in_flight=Table({other: it for other, it in run.in_flight.items() if other != name}))
    if effect.kind == "model":
        return _record_a_reply(scope, run, name, result)
    # A failure says that this attempt did nothing. It says nothing of an earlier one.
    if result == "raised" or (result == "failed" and effect.resent):
        return _change(run, name, status="unknown", doubted=True)
    return _change(run, name, status="completed" if result == "done" else "failed")


def _record_a_reply(scope: Scope, run: Run, name: str, result: str) -> Run:
    if result != "done":
        run = run._replace(given_up=run.given_up | {name})
    if result == "raised":
        return _in_doubt(run, name)
    earlier = asked(scope, run)
    run = _change(run, name, status="completed" if result == "done" else "failed")
    for call in asked(scope, run):
        if call not in earlier:
            standing = [it for it in earlier if run.effects[it].approved is not False]
            is_a_repeat = scope.twins and any(run.effects[it].status != "failed" for it in standing)
            run, earlier = _change(run, call, marked=is_a_repeat), [*earlier, call]
    return run._replace(tokens=run.tokens + 1)


def _in_doubt(run: Run, name: str) -> Run:
    """RUN-1, RUN-3."""
    kind = run.effects[name].kind
    if kind == "model":
        return run._replace(unmetered=run.unmetered + 1)
    status: Status = "started" if kind == "idempotent-keyed" else "unknown"
    return _change(run, name, status=status, doubted=True)


def _change(run: Run, name: str, **fields: Any) -> Run:
    return run._replace(effects=Table({**run.effects, name: run.effects[name]._replace(**fields)}))


def _unknown(run: Run) -> tuple[str, ...]:
    in_doubt = [name for name, it in run.effects.items() if it.status in ("started", "unknown")]
    return tuple(sorted(it for it in in_doubt if run.effects[it].kind != "model" and it not in run.in_flight))


def _awaiting_a_ruling(run: Run) -> list[str]:
    """A keyed call is sent again by the next worker, but a cancelled run has none."""
    return [it for it in _unknown(run) if run.effects[it].status == "unknown" or run.cancelled]


def _status(scope: Scope, run: Run) -> str:
    """RUN-9."""
    if has_ended(scope, run):
        return "cancelled" if run.cancelled else "completed"
    if any(it.status == "unknown" for it in run.effects.values()):
        return "blocked"
    if run.in_flight:
        return "running"
    if run.stalled or (scope.tokens is not None and run.tokens >= scope.tokens):
        return "blocked"
    return "waiting" if waiting(scope, run) else "ready"
