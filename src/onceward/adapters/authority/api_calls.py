"""The actions that are one call on the public API, whichever adapter takes them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import msgspec
from msgspec.structs import replace

from onceward.adapters.authority import observation, translation
from onceward.adapters.authority.translation import SUBJECT
from onceward.kernel.authority import steps
from onceward.kernel.authority.permits import Permit
from onceward.kernel.authority.records import Change
from onceward.kernel.authority.reports import Done
from onceward.kernel.authority.requests import Effect, Operation
from onceward.kernel.errors import Refused, StoreError
from onceward.kernel.log.wrapped import seal, unseal
from onceward.model.authority import state as model
from onceward.model.authority.actions import Scope
from onceward.runner.kernel import Kernel
from onceward.stores.authority import AuthorityStore
from onceward.stores.index import IndexEntry
from onceward.stores.memory import MemoryBackend

PERMITTED = model.Answer("permitted")


def issue(kernel: Kernel, operation: model.Operation) -> tuple[model.Answer, Permit | None]:
    try:
        translation.remember_payloads(operation)
        return PERMITTED, kernel.issue_permit(SUBJECT, translation.kernel_operation(operation))
    except Refused as refused:
        return translation.refusal(refused), None


def look(kernel: Kernel) -> model.Answer:
    return model.Answer(view=translation.view(kernel.status(SUBJECT)))


def answer_to(attempt: Callable[[], object]) -> model.Answer:
    try:
        attempt()
    except (Refused, StoreError) as error:
        return translation.refusal(error)
    return model.Answer()


def as_one(answers: Iterable[model.Answer]) -> model.Answer:
    """One action may stand for many attempts. If their answers differ, this is one that no model gives."""
    distinct = list(dict.fromkeys(answers))
    if len(distinct) == 1:
        return distinct[0]
    furthest = max(distinct, key=lambda it: (it.committed, it.outcome != "blocked"))
    return furthest._replace(code=" or ".join(it.code or it.outcome for it in distinct))


def tamper(store: AuthorityStore, permit: Permit, operation: model.Operation, how: str) -> model.Answer:
    """Try every way of tampering of this kind."""
    kernel, answers = Kernel(store, executor=lambda effect: Done(usage={})), []
    after = store.load(SUBJECT)
    for presented, attempted in _tamperings(permit, operation, how):
        before, result, after = after, kernel.run(attempted, presented), store.load(SUBJECT)
        answers.append(observation.result(result, None, before, after, None))
    return as_one(answers)


def _tamperings(permit: Permit, it: model.Operation, how: str) -> Iterator[tuple[Any, Operation]]:
    operation, arguments = translation.kernel_operation(it), translation.arguments(it)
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
        if it.name == "raise-limit":  # It names its nodes among their limits.
            elsewhere = {"node_limits": {"z": {"commands": 1}}}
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

    def append(
        self, log: str, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None = None
    ) -> bool:
        return super().append(log, position, self._garble(record), keys, entry)


_DAMAGE: dict[str, tuple[Callable[[bytes], bytes], ...]] = {
    "damaged-record": (
        lambda it: it.replace(b'"turns"', b'"turnz"'),
        lambda it: it[:-1],
        lambda it: seal({"rules": 1, "previous": "", "stranger": 1})[1],
    ),
    "lost-head": (
        lambda it: seal(replace(unseal(it, Change, "")[1], charter=None))[1],
        lambda it: seal(replace(unseal(it, Change, "")[1], head=None))[1],
    ),
}


def _read_damaged(garble: Callable[[bytes], bytes], scope: Scope) -> None:
    translation.create(Kernel(AuthorityStore(backend := _Garbled(garble))), scope)
    Kernel(AuthorityStore(backend)).status(SUBJECT)


def misuse(store: AuthorityStore, scope: Scope, how: str) -> model.Answer:
    attempts = [partial(_read_damaged, it, scope) for it in _DAMAGE.get(how, ())]
    if how != "damaged-record":
        attempts.append(partial(_misuse, store, scope, how))
    return as_one(map(answer_to, attempts))


def _misuse(store: AuthorityStore, scope: Scope, how: str) -> None:
    kernel, stop = Kernel(store), Operation("stop")
    if how == "unknown-subject":
        kernel.issue_permit("no such subject", stop)
    elif how == "lost-head":
        translation.create(Kernel(AuthorityStore(_Emptied())), scope)
    elif how == "other-plan":
        translation.create(kernel, scope)  # The same again is harmless, and must change nothing.
        translation.create(kernel, scope, another={})
    elif how == "no-swap":
        Kernel(store.backend)  # type: ignore[arg-type]
    else:
        # A real commit, decided on a scratch subject so that it can be tried in any state.
        scratch = AuthorityStore(MemoryBackend())
        translation.create(kernel := Kernel(scratch), scope)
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


def mistake(kernel: Kernel, how: str) -> model.Answer:
    """One mistake stands for each kind. tests/authority/test_bad_input.py tries the many."""
    attempts: dict[str, Callable[[], object]] = {
        "wrong-type": lambda: kernel.create("new", nodes={"a": {"turns": "3"}}),
        "unknown-dimension": lambda: kernel.create("new", nodes={"a": {"gold": 1}}),
        "not-json": lambda: kernel.create("new", nodes={"a": {}}, canon={"openspec": {"a": float("nan")}}),
        "past-a-limit": lambda: kernel.create("new", nodes={"a" * 513: {}}),
        "one-id-twice": lambda: Operation("perform", node="a", effects=[Effect("x", "work")] * 2),
        "bad-report": lambda: _host_nonsense(runs=1),
        "bad-probe": lambda: _host_nonsense(runs=2),
        "just-within-limits": lambda: Effect("x" * 512, "work", reserve={"tokens": 2**63 - 1}),
    }
    answer = answer_to(attempts[how])
    return model.Answer("advanced") if "new" in kernel.subjects() else answer


def _host_nonsense(runs: int) -> None:
    """On a scratch store. The first run asks the executor, and the second the probe."""
    with Kernel.open("memory://", executor=lambda effect: "ok", probe=lambda effect: "yes") as kernel:
        kernel.create(SUBJECT, nodes={"a": {}})
        start = Operation("start", node="a", effects=[Effect("x", "work", effect_class="probeable")])
        results = [kernel.run(start, kernel.issue_permit(SUBJECT, start)) for _ in range(runs)]
    if code := results[-1].code:
        raise Refused(code, str(results[-1].detail))
