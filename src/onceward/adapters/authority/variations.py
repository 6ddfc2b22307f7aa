"""Other values for an operation or a report: each from its whole domain, drawn apart from the rest."""

from random import Random
from typing import Any, get_args

from attrs import evolve

from onceward.adapters import draws
from onceward.adapters.authority.translation import BAD_USAGES, UNSTORABLE
from onceward.kernel.authority.dimensions import MAX_AMOUNT
from onceward.kernel.authority.inputs import MAX_ID_LENGTH
from onceward.model.authority.actions import Execute, Issue, Scope
from onceward.model.authority.state import (
    Canon,
    Effect,
    EffectClass,
    Executed,
    Globs,
    Graph,
    Limits,
    NewNode,
    Operation,
    RepairScope,
    Report,
    Subject,
    World,
)
from onceward.model.authority.transitions.budgets import DIMENSIONS
from onceward.model.authority.transitions.canon import FIELDS
from onceward.model.authority.transitions.lifecycle import ALLOWLIST
from onceward.model.authority.values import NOTHING, Amounts, Table

MOST_EFFECTS = 12
MOST_COMBINATIONS = 256  # The model lists every combination of reports for effects that run together.
LONGEST_WALL_TIME = 2**40  # Milliseconds. They are passed as minutes, in a float.
_EXECUTED: tuple[Executed, ...] = ("done", "failed", "raised")
_CAUSES = tuple(ALLOWLIST)
_LIKELY_PATHS = ("src/a.py", "src/deep/b.py", "./src//c", "docs/a.md")
_SEGMENTS = ("src", "src", "docs", "a.py", "a.md", "srcs", "SRC", ".", "..", "..\\a", "", "C:", "x" * 300)
_GLOBS = ("**", "src/**", "src/*.py", "docs/*.md", "*/a.*", "**/b.py", "src/[a-c].py", "src", "")


def vary(scope: Scope, world: World, action: Any, random: Random) -> Any:
    if isinstance(action, Issue):
        operation = _arguments(scope, world.subject, action.operation, random)
        if random.randrange(6) == 0:
            operation = _with_word_of_the_canon(world.subject.canon, operation, random)
        return Issue(action.writer, operation)
    if isinstance(action, Execute):
        return Execute(action.writer, tuple(_report(it, random) for it in action.reports))
    return action


def _arguments(scope: Scope, subject: Subject, it: Operation, random: Random) -> Operation:
    match it.name:
        case "start":
            return evolve(it, effects=_effects(subject, it, MOST_EFFECTS, random))
        case "perform":
            together = it.together or random.randrange(4) == 0
            fits = [n for n in range(1, MOST_EFFECTS) if len(scope.reports) ** n <= MOST_COMBINATIONS]
            effects = _effects(subject, it, fits[-1] if together else MOST_EFFECTS, random)
            return evolve(it, effects=effects, together=together)
        case "repair":
            nodes = (it.node, *draws.some(random, sorted(subject.nodes)))[random.randrange(8) == 0 :]
            within = RepairScope(nodes, _globs(random))
            return evolve(it, effects=_effects(subject, it, MOST_EFFECTS, random), scope=within)
        case "fail":
            return evolve(it, causes=draws.some(random, _CAUSES))
        case "decide":
            return evolve(it, value=draws.text(random) if it.happened else None)
        case "add-nodes":
            names = dict.fromkeys(_identifier(random) for _ in range(random.randint(1, 3)))
            return evolve(it, nodes=tuple(_node(name, random) for name in names))
        case "raise-limit":
            named = draws.distinct(random, sorted(subject.nodes))
            node_limits = Table({name: _limits("node", random) for name in named})
            return evolve(it, limits=_limits("subject", random) or Table(usd=None), node_limits=node_limits)
    return it


def _node(name: str, random: Random) -> NewNode:
    return NewNode(name, _limits("node", random), random.choice((None, _globs(random))))


def _limits(owner: str, random: Random) -> Limits:
    dimensions = draws.distinct(random, [name for name, (whose, _) in DIMENSIONS.items() if whose == owner])
    return Table({it: random.choice((None, 0, *[_amount(it, random)] * 4)) for it in dimensions})


def _effects(subject: Subject, it: Operation, most: int, random: Random) -> tuple[Effect, ...]:
    more = draws.size(random, most) if random.randrange(2) else 0
    ids = [effect.id for effect in it.effects]
    ids += [_identifier(random) for _ in range(more)]
    if subject.journal and random.randrange(4) == 0:
        ids += draws.some(random, sorted(subject.journal), 2)
    if subject.journal and random.randrange(4) == 0:
        ids.append(draws.nearly(random, random.choice(sorted(subject.journal)), MAX_ID_LENGTH))
    random.shuffle(ids)
    if random.randrange(8):  # An id that is another node's is refused at once.
        ids = [id for id in ids if id not in subject.journal or subject.journal[id].node == it.node] or ids
    return tuple(_effect(subject, id, random) for id in list(dict.fromkeys(ids))[:most])


def _effect(subject: Subject, id: str, random: Random) -> Effect:
    """An id that the journal has mostly stands for the same work again, and else for very nearly the same."""
    effect_class, kind = random.choice(get_args(EffectClass)), _identifier(random)
    work: list[Any] = [effect_class, kind, draws.text(random)]
    if entry := subject.journal.get(id):
        kind, payload = entry.work
        same = [entry.effect_class, kind, payload]
        near = [effect_class, draws.nearly(random, kind, MAX_ID_LENGTH), draws.nearly(random, payload)]
        changed = random.choice((0, 1, 2, 2, *[None] * 8))
        work = [near[at] if at == changed else same[at] for at in range(3)]
    reserve = NOTHING if random.randrange(2) else _amounts(random)
    return Effect(id, work[0], work[1], work[2], () if random.randrange(4) else _paths(random), reserve)


def _with_word_of_the_canon(canon: Canon, it: Operation, random: Random) -> Operation:
    """Each part mostly agrees with the canon, so that the one that does not is what decides."""

    def mostly(value: str | None, *others: str | None) -> str | None:
        return (
            value
            if random.randrange(6)
            else random.choice((None, draws.nearly(random, value or ""), *others))
        )

    def fields(names: tuple[str, ...]) -> Table[str]:
        return Table({name: value for name in names if (value := mostly(canon.openspec.get(name)))})

    source, candidate = mostly("openspec", "git", "openspec/git"), mostly(canon.openspec.get("candidate_id"))
    names = (*FIELDS, "approval", "notes")
    return evolve(
        it,
        graph=random.choice((None, Graph(fields(FIELDS), source, candidate))),
        claims=tuple(fields(draws.distinct(random, names)) for _ in range(random.randrange(3))),
        requires=() if random.randrange(2) else draws.some(random, names),
    )


def _report(it: Report, random: Random) -> Report:
    if it.kind in _EXECUTED and random.randrange(2):  # A scope need not offer every kind.
        it = Report(random.choice(_EXECUTED))
    value = random.choice((None, UNSTORABLE, *[draws.text(random)] * 6))
    if it.kind == "happened":
        return evolve(it, value=value)
    if it.kind == "raised" and random.randrange(2):
        return Report("no-usage", value=random.choice(list(BAD_USAGES)))
    if it.kind not in _EXECUTED:
        return it
    usage, paths = _amounts(random), _paths(random) if random.randrange(2) else ()
    if it.kind == "failed":
        return Report("failed", usage, paths=paths, cause=random.choice((None, *_CAUSES)))
    return Report("done", usage, value, paths, advanced=bool(random.randrange(3)))


def _identifier(random: Random) -> str:
    return draws.identifier(random, MAX_ID_LENGTH)


def _amounts(random: Random) -> Amounts:
    return Amounts({name: _amount(name, random) for name in draws.distinct(random, list(DIMENSIONS))})


def _amount(dimension: str, random: Random) -> int:
    return draws.number(random, LONGEST_WALL_TIME if dimension == "wall_time_minutes" else MAX_AMOUNT)


def _paths(random: Random) -> tuple[str, ...]:
    """Some that are usually allowed, and half the time one of any shape among them."""
    paths = list(draws.some(random, _LIKELY_PATHS, 40))
    if random.randrange(2):
        paths.insert(random.randint(0, len(paths)), "/".join(draws.some(random, _SEGMENTS)))
    return tuple(paths)


def _globs(random: Random) -> Globs:
    return draws.some(random, _GLOBS)
