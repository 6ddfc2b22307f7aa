"""Visits the states of a search in batches: all the model's steps, then the rules, then the implementation.

To do one kind of work at a time keeps it in the processor's caches, and saves a quarter of the time. The
states, their order and the failure that is reported are those of a search that goes step by step.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

from attrs import Factory, define

from onceward.spec.declarations import Adapter, Step
from onceward.spec.graph import Edges, Graph
from onceward.spec.layout import Layout
from onceward.spec.mismatch import Mismatch, explain
from onceward.spec.oracle import RememberingOracle, holds
from onceward.spec.target import Target, close, copy_of

BATCH = 256  # States.
Moves = Sequence[tuple[int, Callable[[Any], Iterable[Any]]]]  # Each source, and what gives its actions.
_a_step = partial(tuple.__new__, Step)  # `Step._make`, without a call in Python.


class Batch(NamedTuple):
    """What a visit to some states added to the graph. It is all numbers, so it crosses between processes."""

    stop: int  # The first state that is not yet visited.
    steps: int
    witnessed: Counter[str]
    ways: dict[int, list[int]]  # By source, which of its enabled actions led to new states.
    edges: list[Edges]


@define(eq=False)
class FailedError(Exception):
    source: int
    last: tuple[Any, ...]  # The action, unless it is the state that is at fault.
    mismatch: Mismatch
    steps: int = 0  # Taken from the batch's states before the source.


@define
class _Taken:
    """The model's steps from some states, in order. After a failure, only those before it matter."""

    steps: list[Any] = Factory(list)  # If they are needed.
    targets: list[int] = Factory(list)  # The number of the state after each.
    starts: list[int] = Factory(list)  # For each source, the place of its first step.
    ways: dict[int, list[int]] = Factory(dict)
    keys: list[Hashable] = Factory(list)  # Of the states that were reached again.
    new_keys: list[Hashable] = Factory(list)
    failure: FailedError | None = None


class Sweep:
    """Its methods raise `FailedError`."""

    def __init__(
        self,
        target: Target,
        graph: Graph,
        first: Adapter | None,
        max_states: int,
        on_failure: Callable[[], object],
    ):
        """`first` is a copy of a new adapter, if that can be copied."""
        self.graph, self.max_states, self._target, self._on_failure = graph, max_states, target, on_failure
        self._machine, spec = target.machine, target.machine.spec
        self._oracle = RememberingOracle(self._machine, target.only)
        self._held = {} if first is None else {0: first}  # A copy for each state that is still to visit.
        self._size = 1 if target.new_adapter and first is None else BATCH  # Replaying is slow.
        # States are told apart by `==` for as long as that is seen to be enough.
        self._key, self._layout = self._machine.symmetry, None if spec.trusts_equality else Layout()
        graph.tell_apart_by(self._key or _itself)
        # If no step is needed, each rule is put to each state once. For each, whether it is a witness.
        self._witnesses = {it.id: bytearray() for it in self._oracle.chosen}
        is_plain = not (target.new_adapter or spec.progress or self._key) and spec.step_type is Step
        self._needs_steps = not (is_plain and all(it.is_of_a_state for it in self._oracle.chosen))
        if not self._is_sound(_Taken(new_keys=list(graph.numbers))):
            graph.tell_apart_by(self._key or _itself)

    def visit(self, start: int, stop: int) -> Iterator[Batch]:
        graph, enabled = self.graph, self._machine.enabled
        while start < stop:
            fingerprints, counts = self._fingerprints(start, min(start + self._size, stop)), graph.sizes[1:]
            taken = self._reach(list(enumerate([enabled] * len(fingerprints), start)), is_own=True)
            self._oracle.witnessed = witnessed = Counter[str]()
            self._for_each_step(taken, start, lambda _, step: self._oracle.judge(step))
            self._mind_changes_in_place(taken, start, fingerprints)
            if self._target.new_adapter:
                self._compare(taken, start)
            if failure := taken.failure:
                failure.steps = taken.starts[failure.source - start]
                raise failure
            for rule, is_a_witness in self._witnesses.items() if not self._needs_steps else ():
                witnessed += {rule: sum(map(is_a_witness.__getitem__, taken.targets))}
            edges = [it[count:] for it, count in zip(graph.edges, counts, strict=True)]
            yield Batch(start := start + len(taken.starts), len(taken.targets), witnessed, taken.ways, edges)

    def retrace(self, ways: dict[int, list[int]]) -> list[int]:
        """Takes only these steps, which another process has judged. Gives the states that they lead to."""

        def chosen(places: list[int], state: Any) -> Iterable[Any]:
            return map(self._machine.enabled(state).__getitem__, places)

        taken = self._reach([(at, partial(chosen, places)) for at, places in ways.items()], is_own=False)
        if taken.failure:
            raise taken.failure
        return taken.targets

    def _fingerprints(self, start: int, stop: int) -> list[int]:
        """Under symmetry, a state may not have been hashed yet. The batch ends before one that cannot be."""
        found = list[int]()
        with suppress(Exception):
            found += map(hash, self.graph.states[start:stop])
        try:
            return found or [self._machine.fingerprint(self.graph.states[start])]
        except Mismatch as mismatch:
            raise FailedError(start, (), mismatch) from None

    def _reach(self, moves: Moves, *, is_own: bool) -> _Taken:
        sizes = self.graph.sizes
        while not self._is_sound(taken := self._take(moves, is_own and self._needs_steps)):
            self.graph.go_back_to(sizes)
            self.graph.tell_apart_by(self._key or _itself)
        return taken

    def _take(self, moves: Moves, keeps_steps: bool) -> _Taken:
        """What `Machine.step` and `Graph.add` do, with fewer calls: a cheap model spends its time here."""
        graph, machine, taken = self.graph, self._machine, _Taken()
        states, number_of, transition, key_of = graph.states, graph.numbers.get, machine.transition, self._key
        keys, targets, connects = taken.keys, taken.targets, keeps_steps and machine.spec.progress
        for source, enabled in moves:
            state, places, place = states[source], [], -1
            taken.starts.append(len(targets))
            try:
                for place, action in enumerate(enabled(state)):
                    pair = None if keeps_steps else transition(state, action)
                    if type(pair) is tuple and len(pair) == 2:
                        after = pair[0]
                    else:
                        taken.steps.append(step := machine.step(state, action))
                        after = step.after
                    try:
                        if after is state:
                            target = source
                        elif (target := number_of(key := key_of(after) if key_of else after, -1)) < 0:
                            target = graph.admit(key, after, source, action)
                            taken.new_keys.append(key)
                            places.append(place)
                        else:
                            keys.append(key)
                        if connects:
                            graph.connect(source, step, target)
                    except Exception as error:  # Most often, a state that holds a list or a dict.
                        raise _the_models(error, machine.step(state, action)) from None
                    targets.append(target)
            except Exception as error:
                self._fail(taken, FailedError(source, (action,) if place >= 0 else (), _the_models(error)))
                break
            if places:
                taken.ways[source] = places
                if len(states) > self.max_states:
                    break
        return taken

    def _is_sound(self, taken: _Taken) -> bool:
        """If a shortcut was not, it is given up, and the steps must be taken again."""
        if self._layout and not self._layout.tells_apart(taken.new_keys, taken.keys):
            self._key, self._layout, self._needs_steps = self._machine.key, None, True
            return False
        if self._needs_steps or self._rules_hold_of(taken.new_keys):
            return True
        self._needs_steps = True  # They will show which rule is broken, and by which step.
        return False

    def _rules_hold_of(self, states: list[Any]) -> bool:
        endings = [_a_step((None, None, None, it, None)) for it in states]
        try:
            for rule in self._oracle.chosen:
                if not all(it is True or holds(it) for it in map(rule.invariant, endings)):
                    return False
                verdicts = map(rule.witness, endings)
                self._witnesses[rule.id].extend([it is not False and holds(it) for it in verdicts])
        except Exception:
            self._on_failure()
            return False
        return True

    def _for_each_step(self, taken: _Taken, start: int, examine: Callable[[int, Any], object]) -> None:
        """Those of one class of action together."""
        steps, by_class = taken.steps, dict[type, list[int]]()
        for at, step in enumerate(steps):
            by_class.setdefault(type(step.action), []).append(at)
        for at in (at for places in by_class.values() for at in places if at < len(steps)):
            try:
                examine(at, steps[at])
            except Mismatch as mismatch:
                source = start + bisect_right(taken.starts, at) - 1
                self._fail(taken, FailedError(source, (steps[at].action,), mismatch))
                del steps[at:]

    def _mind_changes_in_place(self, taken: _Taken, start: int, fingerprints: list[int]) -> None:
        visited = (taken.failure.source if taken.failure else start + len(taken.starts)) - start
        with suppress(Exception):
            if list(map(hash, self.graph.states[start : start + visited])) == fingerprints:
                return
        for at, fingerprint in enumerate(fingerprints[:visited]):
            try:
                self._machine.fingerprint(self.graph.states[start + at], fingerprint)
            except Mismatch as mismatch:
                self._fail(taken, FailedError(start + at, (), mismatch))
                del taken.steps[[*taken.starts, len(taken.steps)][at + 1] :]
                return

    def _compare(self, taken: _Taken, start: int) -> None:
        held, compare, starts = self._held, self._oracle.compare, taken.starts
        firsts = {starts[at - start] + place for at, places in taken.ways.items() for place in places}

        def on_a_copy(at: int, step: Any) -> None:
            compare(step, adapter := copy_of(held[start + bisect_right(starts, at) - 1]))
            if at in firsts:
                held[taken.targets[at]] = adapter
            else:
                close(adapter)

        def on_a_new_one(at: int, step: Any) -> None:
            with self._target.adapter(prefix) as adapter:
                compare(step, adapter)

        if held:
            self._for_each_step(taken, start, on_a_copy)
            for source in range(start, start + len(starts)):
                close(held.pop(source))
        else:
            prefix = [action for _, action in self.graph.path_to(start)]
            self._for_each_step(taken, start, on_a_new_one)

    def _fail(self, taken: _Taken, failure: FailedError) -> None:
        taken.failure = failure
        self._on_failure()  # It may be a step that never ends, and so may another be.


def _itself(state: Hashable) -> Hashable:
    return state


def _the_models(error: Exception, step: Any = None) -> Mismatch:
    return error if isinstance(error, Mismatch) else Mismatch("model", [], step, error=explain(error))
