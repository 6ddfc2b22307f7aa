"""Takes the same steps on two revisions of a model, and notes where they part.

Only what is enabled and what is answered are compared, so a refactoring shows no difference.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager
from functools import lru_cache, partial
from typing import Any, Literal, NamedTuple

from attrs import Factory, frozen

from onceward.spec.decisions import deciding_otherwise, states_its_codes, verdict_of
from onceward.spec.machine import Machine
from onceward.spec.mismatch import Mismatch
from onceward.spec.outcomes import Row, row_of
from onceward.spec.plain import action_to_plain
from onceward.spec.scenario import headline
from onceward.spec.values import Difference, kind_of, show
from onceward.tooling.diff.forms import differences_between, form, paired, transplanted
from onceward.tooling.diff.lines import Watch

NOT_ENABLED = "not enabled"
GONE: Any = object()  # In place of the state, the action or the step of a model that has none here.
Verb = Literal["gained", "lost", "changed"]
Key = tuple[str, str, str]


@frozen
class Behaviour:
    """One kind of difference, with a short trace to it."""

    verb: Verb
    layer: str
    scope: str
    kind: str
    was: str
    now: str
    rows: list[Row] = Factory(list)
    differences: list[Difference] = Factory(list)  # Earlier and today.
    rules: list[str] = Factory(list)  # Those whose decision differs.
    is_chosen: bool = True  # No rule was chosen, or its last step is the decision or the hard case of one.


class Word(NamedTuple):
    """Something that a model can do."""

    noun: Literal["action", "operation"]
    name: str


class Move(NamedTuple):
    old: Any
    new: Any


class Position(NamedTuple):
    old: Any
    new: Any
    depth: int = 0
    parent: "Position | None" = None
    move: Move = Move(GONE, GONE)

    def path(self) -> "list[tuple[Position, Move]]":
        path, at = [], self
        while at.parent:
            path.append((at.parent, at.move))
            at = at.parent
        return path[::-1]


class Parting(NamedTuple):
    """A step, as each model takes it. Where the earlier one failed, its step is the name of the error."""

    at: Position
    move: Move
    then: Any
    now: Any
    differences: Sequence[Difference] = ()
    is_chosen: bool = True


_a_move = partial(tuple.__new__, Move)  # `Move._make`, without a call in Python.


@lru_cache(65_536, typed=True)
def _one(value: Hashable) -> Hashable:
    return value


class Side:
    """One revision's model. Its code is run only while it is entered."""

    def __init__(self, machine: Machine, modules: AbstractContextManager[None], watch: Watch):
        self.machine, self._modules, self._watch = machine, modules, watch
        self.words: dict[Word, Parting] = {}  # Each with the first step that showed it.
        self._forms: dict[object, Hashable] = {}
        self._by_identity: dict[int, Hashable] = {}
        self._named: set[Hashable] = set()

    def __enter__(self) -> Machine:
        self._modules.__enter__()
        self._watch.__enter__()
        return self.machine

    def __exit__(self, *_: object) -> None:
        self._watch.__exit__()
        self._modules.__exit__(None, None, None)

    def form(self, value: Any) -> Hashable:
        """Each form is one object at both revisions, which is quick to compare."""
        if (found := self._by_identity.get(id(value))) is not None:
            return found
        try:
            found = self._forms.get(key := (type(value), self.machine.exact_key(value)))
        except TypeError:  # It cannot be hashed.
            return form(value)
        if found is None:  # The key keeps the value, so its id is not used again.
            found = self._forms[key] = self._by_identity[id(value)] = _one(form(value))
        return found

    def forms(self, values: Sequence[Any]) -> list[Hashable]:
        found = list(map(self._by_identity.get, map(id, values)))
        return list(map(self.form, values)) if None in found else found

    def learn(self, step: Any, *where: Any) -> None:
        operation = "" if _is_refusal(step.answer) else _operation(step)
        if (key := (kind_of(step.action), operation)) not in self._named:
            self._named.add(key)
            for word in (Word("action", _action(step)), Word("operation", operation)):
                if word.name:
                    self.words.setdefault(word, Parting(*where))


class Lockstep:
    """A model that cannot express the scope has no side."""

    def __init__(self, then: Side | None, now: Side | None, only: frozenset[str], go_on: Callable[[], bool]):
        self.then, self.now, self._only, self._go_on = then, now, only, go_on
        self.partings: dict[Key, Parting] = {}
        self.alone: list[Position] = []  # From here on, only one model can go.
        self.steps = 0

    def afresh(self) -> "Lockstep":
        return Lockstep(self.then, self.now, self._only, self._go_on)

    def start(self) -> Position:
        states = []
        for side in (self.then, self.now):
            if side is None:
                states.append(GONE)
                continue
            with side as machine:
                states.append(machine.initial())
        return Position(*states)

    def key(self, at: Position) -> Hashable:
        """One model may tell states apart that the other does not."""
        try:
            old = GONE if self.then is None or at.old is GONE else self.then.machine.key(at.old)
            hash(key := (old, GONE if self.now is None or at.new is GONE else self.now.machine.key(at.new)))
        except Exception as error:  # Most often, a state that holds a list or a dict.
            raise Mismatch("model", [], error=f"{type(error).__name__}: {error}") from None
        return key

    def moves(self, at: Position) -> list[Move]:
        """All that either model enables."""
        return self._paired(*_enabled(self.then, [at.old]), *_enabled(self.now, [at.new]))

    def _paired(self, olds: Sequence[Any], news: Sequence[Any]) -> list[Move]:
        if self.then is None or self.now is None or not (olds and news):
            return [*(Move(it, GONE) for it in olds), *(Move(GONE, it) for it in news)]
        if self.then.forms(olds) == self.now.forms(news):
            return list(map(_a_move, zip(olds, news, strict=True)))
        both, lost, gained = paired(olds, news)
        return [
            *(Move(olds[old], news[new]) for old, new in both),
            *(Move(GONE, news[it]) for it in gained),
            *(Move(olds[it], GONE) for it in lost),
        ]

    def varied(self, at: Position, action: Any) -> Move:
        """For an action of today's with values that no scope offers."""
        if self.then is None or at.old is GONE:
            return Move(GONE, action)
        try:
            with self.then:
                return Move(transplanted(action), action)
        except Exception:  # The earlier model cannot express it.
            return Move(GONE, action)

    def take(self, at: Position, move: Move) -> tuple[Position | None, Any]:
        """Where it leads, unless the models part on it, and the step, today's if any."""
        (then,), (now,) = self._steps([(at, move)])
        return self._compare(at, move, then, now)

    def take_all(self, positions: Sequence[Position]) -> Iterator[list[Position]]:
        """For each, where its moves lead. Each model takes all its steps at one go, which is quicker."""
        try:
            olds = _enabled(self.then, [it.old for it in positions])
            moves = list(map(self._paired, olds, _enabled(self.now, [it.new for it in positions])))
            taken = [(at, it) for at, each in zip(positions, moves, strict=True) for it in each]
            steps = zip(*self._steps(taken), strict=True)
        except Mismatch:
            self._go_on()  # It may be a step that never ends, which is about to be met again.
            for at in positions if positions[1:] else ():  # Those before the failure are still compared.
                yield from self.take_all([at])
            raise
        for at, each in zip(positions, moves, strict=True):
            yield [after for move in each if (after := self._compare(at, move, *next(steps))[0])]

    def _steps(self, taken: Sequence[tuple[Position, Move]]) -> tuple[list[Any], list[Any]]:
        olds = news = [GONE] * len(taken)
        if self.then:
            with self.then as machine:
                step = self._earlier_step
                olds = [
                    GONE if at.old is GONE or it.old is GONE else step(machine, at.old, it.old)
                    for at, it in taken
                ]
        if self.now:
            with self.now as machine:
                news = [
                    GONE if at.new is GONE or it.new is GONE else machine.step(at.new, it.new)
                    for at, it in taken
                ]
        return olds, news

    def _compare(self, at: Position, move: Move, then: Any, now: Any) -> tuple[Position | None, Any]:
        self.steps += 1
        after = Position(getattr(then, "after", GONE), getattr(now, "after", GONE), at.depth + 1, at, move)
        if self.then and _is_a_step(then):
            self.then.learn(then, at, move, then, now)
        if self.now and now is not GONE:
            self.now.learn(now, at, move, then, now)
        step = then if now is GONE else now
        if not _is_a_step(step):  # Only the earlier model could try, and it failed.
            return None, None
        if at.old is GONE or at.new is GONE or self._agree(at, move, then, now):
            return after, step
        self.alone += [after._replace(old=GONE)] if _is_a_step(now) else []
        self.alone += [after._replace(new=GONE)] if _is_a_step(then) else []
        return None, step

    def _earlier_step(self, machine: Machine, state: Any, action: Any) -> Any:
        """Or else how it failed, which the change may well have mended."""
        try:
            return machine.step(state, action)
        except Mismatch as mismatch:
            self._go_on()  # If it never ended, the next may not either.
            return (mismatch.error or "").partition(":")[0]

    def _agree(self, at: Position, move: Move, then: Any, now: Any) -> bool:
        found: list[Difference] = []
        if _is_a_step(then) and _is_a_step(now):
            assert self.then and self.now
            is_alike = self.then.form(then.answer) == self.now.form(now.answer)
            if is_alike or not (found := differences_between(then.answer, now.answer)):
                return True
        parting = Parting(at, move, then, now, found if _summary(then) == _summary(now) else [])
        if self._only:
            parting = parting._replace(is_chosen=not self._only.isdisjoint(self._rules_met(parting)))
        known = self.partings.setdefault(key := key_of(parting), parting)
        if (not parting.is_chosen, at.depth) < (not known.is_chosen, known.at.depth):
            self.partings[key] = parting
        return False

    def behaviour(self, parting: Parting) -> Behaviour:
        at, move, then, now = parting[:4]
        side = self.now or self.then
        assert side is not None
        verb: Verb = "lost" if now is GONE else "gained" if then is GONE else "changed"
        if _is_a_step(then) and _is_a_step(now) and _is_refusal(then.answer) != _is_refusal(now.answer):
            verb = "lost" if _is_refusal(now.answer) else "gained"
        rows = [self._row(*it) for it in (*at.path(), (at, move))]
        return Behaviour(
            verb,
            side.machine.spec.name,
            side.machine.name,
            *key_of(parting),
            rows,
            list(parting.differences),
            self._deciding(parting),
            parting.is_chosen,
        )

    def _row(self, at: Position, move: Move) -> Row:
        if self.now and move.new is not GONE:
            with self.now as machine:
                return row_of(machine, machine.step(at.new, move.new))
        assert self.then is not None
        with self.then as machine:
            return Row(*machine.describe(machine.step(at.old, move.old))[:2], f"({NOT_ENABLED})", [])

    def _deciding(self, it: Parting) -> list[str]:
        if not (self.now and _is_a_step(it.then) and _is_a_step(it.now)):
            return []
        if states_its_codes(book := self.now.machine.spec.book):
            return deciding_otherwise(book, it.then.answer, it.now.answer)
        return sorted(_hard_cases(self.then, it.then) ^ _hard_cases(self.now, it.now))

    def _rules_met(self, it: Parting) -> set[str]:
        return {*self._deciding(it), *_hard_cases(self.then, it.then), *_hard_cases(self.now, it.now)}


def key_of(it: Parting) -> Key:
    """What is done and to which operation, how it was answered, and how it is now."""
    step = it.now if _is_a_step(it.now) else it.then
    fields = sorted({".".join(each.path.split(".")[:2]) for each in it.differences} - {""})
    kind = f"{_action(step)} {_operation(step)}".strip() + f" ({', '.join(fields)})" * bool(fields)
    was, now = _summary(it.then), _summary(it.now)
    return (kind, was or "enabled", now or "enabled") if NOT_ENABLED in (was, now) else (kind, was, now)


def _enabled(side: Side | None, states: Sequence[Any]) -> list[Sequence[Any]]:
    if side is None:
        return [()] * len(states)
    with side as machine:
        return [() if it is GONE else machine.enabled(it) for it in states]


def _hard_cases(side: Side | None, step: Any) -> set[str]:
    rules = side.machine.spec.book.ordered if side and _is_a_step(step) else ()
    return {it.id for it in rules if it.speaks_of(type(step.action)) and verdict_of(it.witness, step)}


def _is_a_step(step: Any) -> bool:
    return step is not GONE and not isinstance(step, str)


def _action(step: Any) -> str:
    return show(action_to_plain(step.action)["do"])


def _operation(step: Any) -> str:
    """Its name, if the action is about one."""
    operation = getattr(step.action, "operation", None) or getattr(step, "operation", None)
    return operation if isinstance(operation, str) else str(getattr(operation, "name", ""))


def _summary(step: Any) -> str:
    """The word for its answer. A number or the like has none, since each would be a kind of its own."""
    if not _is_a_step(step):
        return NOT_ENABLED if step is GONE else str(step)
    word = headline(step.answer)
    word = word[0] if isinstance(word, list) and word else word
    return str(word) if isinstance(word, str | bool) else ""


def _is_refusal(answer: Any) -> bool:
    return bool(getattr(answer, "code", None) or getattr(answer, "fault", None))
