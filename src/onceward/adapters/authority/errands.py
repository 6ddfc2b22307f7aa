"""The actions that are one call on the public surface, whichever side takes them."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from onceward.adapters.authority import bindings, observe, released, translate
from onceward.adapters.authority.translate import SUBJECT
from onceward.kernel.authority import records, steps
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.reports import Done
from onceward.kernel.authority.requests import Effect, Operation
from onceward.kernel.errors import Refused, StoreError
from onceward.model.authority import state as model
from onceward.model.authority.actions import Scope
from onceward.model.authority.step import Step
from onceward.runner.kernel import Kernel
from onceward.stores.authority import AuthorityStore
from onceward.stores.memory import MemoryBackend

PERMITTED = model.Answer("permitted")


def issue(kernel: Kernel, operation: model.Operation) -> tuple[model.Answer, Permit | None]:
    observe.expect(operation)
    try:
        permit = kernel.issue_permit(SUBJECT, translate.operation(operation))
    except Refused as refused:
        return observe.refusal(refused), None
    observe.check_permit(permit, operation)
    return PERMITTED, permit


def look(kernel: Kernel) -> model.Answer:
    return model.Answer(view=observe.view(kernel.status(SUBJECT)))


def tamper(store: AuthorityStore, permit: Permit, step: Step) -> model.Answer:
    """Try every way of tampering of this kind."""
    kernel, answers = Kernel(store, executor=lambda effect: Done(usage={})), []
    for presented, attempted in _tamperings(permit, step.operation, step.action.how):
        before = store.load(SUBJECT)
        result = kernel.run(attempted, presented)
        answers.append(observe.result(result, None, before, store.load(SUBJECT), None))
    return observe.first_unlike(step.answer, answers)


def _tamperings(permit: Permit, it: model.Operation, how: str) -> Iterator[tuple[Any, Operation]]:
    operation, arguments = translate.operation(it), translate.arguments(it)
    if how == "none":
        yield None, operation
    elif how == "forged":
        for field, value in msgspec.structs.asdict(permit).items():
            yield replace(permit, **{field: value + "0" if isinstance(value, str) else not value}), operation
        yield replace(permit, signature=None), operation
        yield from ((it, operation) for it in ({"permit_id": permit.permit_id}, "{", b"\xff"))
    elif how == "other-operation":
        yield permit, Operation("stop" if it.name == "escalate" else "escalate")
    elif how == "other-scope":
        elsewhere: dict[str, Any] = {"nodes": {"z": {}}} if "nodes" in arguments else {"node": "z"}
        yield permit, Operation(it.name, **arguments | elsewhere)
    else:
        yield permit, Operation(it.name, **{**arguments, "claims": [{"note": "added later"}]})
        for effect in operation.effects[:1]:
            changed = Effect(
                effect.id, effect.kind, "changed", effect_class=effect.effect_class, reserve=effect.reserve
            )
            yield permit, Operation(it.name, **{**arguments, "effects": [changed, *operation.effects[1:]]})


class _Emptied(MemoryBackend):
    def read(self, log: str, position: int, limit: int) -> Sequence[bytes]:
        return []


class _Garbled(MemoryBackend):
    def __init__(self, garble: Callable[[bytes], bytes]):
        super().__init__()
        self._garble = garble

    def append(self, log: str, position: int, record: bytes, keys: Sequence[str]) -> bool:
        return super().append(log, position, self._garble(record), keys)


_DAMAGE: dict[str, tuple[Callable[[bytes], bytes], ...]] = {
    "damaged-record": (
        lambda it: it.replace(b'"turns"', b'"turnz"'),
        lambda it: it[:-1],
        lambda it: records.seal({"rules": 1, "previous": "", "stranger": 1})[1],
    ),
    "lost-head": (
        lambda it: records.seal(replace(records.unseal(it, Change, "")[1], charter=None))[1],
        lambda it: records.seal(replace(records.unseal(it, Change, "")[1], head=None))[1],
    ),
}


def _read_damaged(garble: Callable[[bytes], bytes], scope: Scope) -> None:
    translate.create(Kernel(AuthorityStore(backend := _Garbled(garble))), scope)
    Kernel(AuthorityStore(backend)).status(SUBJECT)


def misuse(store: AuthorityStore, scope: Scope, step: Step) -> model.Answer:
    how = step.action.how
    attempts = [partial(_read_damaged, it, scope) for it in _DAMAGE.get(how, ())]
    if how != "damaged-record":
        attempts.append(partial(_misuse, store, scope, how))
    return observe.first_unlike(step.answer, map(_answer_to, attempts))


def _answer_to(attempt: Callable[[], None]) -> model.Answer:
    try:
        attempt()
    except (Refused, StoreError) as error:
        return observe.refusal(error)
    return model.Answer()


def _misuse(store: AuthorityStore, scope: Scope, how: str) -> None:
    kernel, stop = Kernel(store), Operation("stop")
    if how == "unknown-subject":
        kernel.issue_permit("no such subject", stop)
    elif how == "lost-head":
        released.check()
        translate.create(Kernel(AuthorityStore(_Emptied())), scope)
    elif how == "other-plan":
        bindings.check_permit_digests()
        translate.create(kernel, scope)  # The same again is harmless, and must change nothing.
        translate.create(kernel, scope, another={})
    elif how == "no-swap":
        Kernel(store.backend)  # type: ignore[arg-type]
    else:
        # A real commit, decided on a scratch subject so that it can be tried in any state.
        scratch = AuthorityStore(MemoryBackend())
        translate.create(kernel := Kernel(scratch), scope)
        old = kernel.issue_permit(SUBJECT, stop)
        kernel.run(grow := Operation("add-nodes", nodes={"z": {}}), kernel.issue_permit(SUBJECT, grow))
        permit, snapshot = kernel.issue_permit(SUBJECT, stop), scratch.snapshot(SUBJECT)
        change = steps.advance(steps.Attempt(stop, permit, ()), snapshot).change
        assert change is not None
        if how == "by-journal":
            scratch.commit_journal(snapshot, change, "")
        else:
            stale = replace(permit, expected_revision=old.expected_revision)
            presented = {"no-permit": None, "old-revision": stale}.get(how, permit)
            scratch.compare_and_swap(None if how == "no-snapshot" else snapshot, presented, change, "")
