"""The kernel for `explore`: its real steps on an in-memory store that is forked at every write."""

from copy import copy
from typing import Any, NamedTuple

from onceward.adapters.authority import bindings, bookkeeping, errands, mistakes, observe, translate
from onceward.adapters.authority.translate import SUBJECT
from onceward.kernel.authority import records
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.reports import Call
from onceward.kernel.authority.results import Result
from onceward.kernel.authority.steps import Attempt
from onceward.model.authority import actions
from onceward.model.authority import state as model
from onceward.model.authority.step import Step
from onceward.runner import stepping
from onceward.runner.host import Host
from onceward.runner.kernel import Kernel
from onceward.stores.authority import PREFIX, AuthorityStore
from onceward.stores.memory import MemoryBackend

OK = model.Answer()


class Hand:
    """What one writer holds. Never changed, and compared by identity."""

    def __init__(
        self,
        permit: Permit | None = None,
        attempt: Attempt | None = None,
        calls: tuple[Call, ...] = (),
        owner: str = "",
        at_rest: "Hand | None" = None,
    ):
        self.permit, self.attempt, self.calls, self.owner = permit, attempt, calls, owner
        self._at_rest = at_rest
        self.heard: dict[object, Hand] = {}

    @property
    def at_rest(self) -> "Hand":
        """The hand that holds this permit and nothing else."""
        return self._at_rest or self


IDLE = Hand()


class Disk:
    """One state of the store, never changed.

    The kernel is pure, so from one disk, one hand and one action it always does the same. Most branches of
    the search differ only in what another writer holds, so each such outcome is worked out once.
    """

    def __init__(
        self, store: AuthorityStore, fences: observe.Fences, ids: frozenset[str], firsts: dict[str, Result]
    ):
        self.store, self.fences, self.effect_ids, self.firsts = store, fences, ids, firsts
        self.held = store.load(SUBJECT)
        self.abstract = observe.subject(store, ids, fences)
        self.outcomes: dict[object, tuple[Disk | None, Hand, model.Answer]] = {}
        self._standings: dict[str, str] = {}

    def standing(self, permit: Permit) -> str:
        if (found := self._standings.get(permit.permit_id)) is None:
            found = self._standings[permit.permit_id] = observe.standing(self.store, self.held, permit)
        return found

    def fork(self) -> AuthorityStore:
        return self.store.over(copy(self.store.backend))

    def then(self, store: AuthorityStore, fences: observe.Fences | None = None) -> "Disk":
        return Disk(store, self.fences if fences is None else fences, self.effect_ids, self.firsts)

    def without(self, writer: str) -> observe.Fences:
        return {fence: name for fence, name in self.fences.items() if name != writer}


class Forked(NamedTuple):
    scope: actions.Scope
    disk: Disk
    hands: dict[str, Hand]

    @classmethod
    def start(cls, scope: actions.Scope) -> "Forked":
        store = AuthorityStore(MemoryBackend())
        translate.create(Kernel(store), scope)
        return cls(scope, Disk(store, {}, frozenset(), {}), dict.fromkeys(scope.menus, IDLE))

    def take(self, step: Step) -> tuple["Forked", Step]:
        action, disk, hands = step.action, self.disk, self.hands
        hand = hands[step.writer] if step.writer else IDLE
        if type(action) is actions.Share:
            hand, answer = hands[action.peer].at_rest, OK
        elif type(action) is actions.Execute:
            hand, answer = _execute(hand, action.reports), OK
        else:
            key = hand, action.how if type(action) is actions.Tamper else action  # Who tampers is no matter.
            if (outcome := disk.outcomes.get(key)) is None:
                after, hand_after, answer = self._outcome(step, hand)
                # None for the same disk: a cycle would leave the whole search to the slow collector.
                outcome = None if after is disk else after, hand_after, answer
                disk.outcomes[key] = outcome
            disk, hand, answer = outcome[0] or disk, outcome[1], outcome[2]
        if step.writer and hands[step.writer] is not hand:
            hands = {**hands, step.writer: hand}
        standings = {}
        for name, held in hands.items():
            if held.permit is not None:
                standings[name] = disk.standing(held.permit)
        taken = observe.as_taken(step, answer, disk.abstract, standings)
        if taken is step:
            disk.abstract = step.new  # They are equal, and the next comparison will find them identical.
        return self if disk is self.disk and hands is self.hands else Forked(self.scope, disk, hands), taken

    def _outcome(self, step: Step, hand: Hand) -> tuple[Disk, Hand, model.Answer]:
        disk = self.disk
        # What must not write is given the disk itself. A write would show below, and end the search.
        store = disk.store if type(step.action) in (actions.Issue, actions.Look) else disk.fork()
        match step.action:
            case actions.Run() | actions.Record():
                return self._write(step, hand, store)
            case actions.Crash(writer):
                store.backend.release_owner(hand.owner)
                return disk.then(store, disk.without(writer)), self._at_rest(hand), OK
            case actions.Disconnect():
                store.backend.release_owner(hand.owner)
                return disk.then(store), hand, OK
            case actions.Restart():
                store.backend.save_checkpoint(PREFIX + SUBJECT, records.checkpoint(disk.held))
                if self.scope.name == bookkeeping.AUDITED_SCOPE:
                    bookkeeping.audit(store)
                return disk.then(AuthorityStore(store.backend)), hand, OK
            case actions.Issue(_, operation):
                answer, permit = errands.issue(Kernel(store), operation)
                hand = Hand(permit) if permit else hand
            case actions.Tamper():
                assert hand.permit is not None
                answer = errands.tamper(store, hand.permit, step)
            case actions.Misuse():
                answer = errands.misuse(store, self.scope, step)
            case actions.Mistake(how):
                answer = mistakes.make(Kernel(store), how, step.answer)
            case actions.Look():
                answer = errands.look(Kernel(store))
            case _:
                answer = OK
        return disk if store.load(SUBJECT) is disk.held else disk.then(store), hand, answer

    def _write(self, step: Step, hand: Hand, store: AuthorityStore) -> tuple[Disk, Hand, model.Answer]:
        writer, operation = step.action.writer, step.operation
        disk, permit, asked = self.disk, hand.permit, translate.operation(operation)
        assert permit is not None
        attempt, owner = (
            hand.attempt or Attempt(asked, permit, asked.effects),
            hand.owner or store.backend.acquire_owner(),
        )
        taken = stepping.take_step(store, attempt, owner)
        bookkeeping.check_frugal(disk.held, attempt, taken.change, fresh=step.standing == "fresh")
        held, fences, firsts = store.load(SUBJECT), disk.without(writer), disk.firsts
        if taken.result:
            answer = observe.result(taken.result, permit, disk.held, held, firsts.get(permit.permit_id))
            hand = self._at_rest(hand)
            if answer.committed and taken.change and actions.Tamper in self.scope.upsets:
                bindings.check_revision(disk.held.head, taken.change)
            if answer.committed:
                firsts = {**firsts, permit.permit_id: taken.result}
        else:
            assert taken.attempt is not None and taken.attempt.fence is not None
            by_id = {effect.id: effect for effect in operation.effects}
            calls = tuple(model.Call(it.verb, by_id[it.effect.id]) for it in taken.calls)
            answer = model.Answer("calling", committed=held.head != disk.held.head, calls=calls)
            hand, fences = (
                Hand(permit, taken.attempt, taken.calls, owner, hand.at_rest),
                {**fences, taken.attempt.fence: writer},
            )
        if actions.Wait in self.scope.upsets and self._twin(attempt) != (held.digest, held.head):
            answer = answer._replace(depends_on_telemetry=True)
        if held is disk.held and fences == disk.fences:
            return disk, hand, answer
        return (
            Disk(store, fences, disk.effect_ids.union(taken.change.entries if taken.change else ()), firsts),
            hand,
            answer,
        )

    def _twin(self, attempt: Attempt) -> Any:
        """The digests that the same step leaves at another time and under another owner id."""
        store = self.disk.fork()
        store.clock = lambda: 1
        stepping.take_step(store, attempt, "someone else")
        held = store.load(SUBJECT)
        return held.digest, held.head

    def _at_rest(self, hand: Hand) -> Hand:
        return hand.at_rest if self.scope.keeps_permits else IDLE


def _execute(hand: Hand, reports: tuple[model.Report, ...]) -> Hand:
    if reports not in hand.heard:
        assert hand.attempt is not None
        heard = [
            _host(report).answer([call], {})[0] for call, report in zip(hand.calls, reports, strict=True)
        ]
        hand.heard[reports] = Hand(
            hand.permit, hand.attempt.with_reports(heard), (), hand.owner, hand.at_rest
        )
    return hand.heard[reports]


def _host(report: model.Report) -> Host:
    def answer(effect: object) -> Any:
        return translate.perform(report)

    return Host(answer, answer, answer)
