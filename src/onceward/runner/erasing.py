"""What erasing a run and erasing a guarded call have in common."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import cast

from attrs import Factory, frozen

from onceward.kernel.authority import inputs
from onceward.kernel.errors import Refused, StoreError
from onceward.runner.transaction import Transaction
from onceward.stores.backend import Backend, Erasing
from onceward.stores.errors import DAMAGE, Erased


@frozen
class Pruned:
    ids: list[str] = Factory(list)  # Erased, or to be erased if this was a dry run.
    passed_over: dict[str, str] = Factory(dict)  # With the reason for each.
    guarded: list[str] = Factory(list)  # The keyed calls that go with those runs.


@frozen
class Erasure:
    log: Transaction
    check: Callable[[], object]  # Raises `Refused` if the log must stay.
    prepare: Callable[[], object] = lambda: None  # Erases what the log has put elsewhere.

    def carry_out(self) -> None:
        """The log goes last, so that a kill leaves it to be erased again, and only as it was last checked."""
        log = self.log
        while True:
            self.check()
            self.prepare()
            if eraser(log.backend).erase(log.log, log.logs.position):
                return
            log.reopen()


def eraser(backend: Backend) -> Erasing:
    needed = (Erasing.erase, Erasing.blank, Erasing.scrub)
    if lacking := [it.__name__ for it in needed if not hasattr(backend, it.__name__)]:
        raise Refused(
            "cannot-erase",
            f"the backend {type(backend).__name__} cannot erase: it has no {', '.join(lacking)}",
        )
    return cast(Erasing, backend)


@contextmanager
def scrubbing(backend: Backend, *, scrub: bool = True) -> Iterator[None]:
    """Around any number of erasures, since a scrub may read or rewrite the whole store."""
    store, scrub = eraser(backend), inputs.flag("scrub", scrub)
    yield
    try:
        if scrub:
            store.scrub()
    except StoreError as error:
        advice = "it is erased, but its bytes may stay in the store's files until this is repeated"
        raise StoreError(error.code, f"{error.detail}; {advice}") from None


def delete(backend: Backend, ids: Sequence[str], plan: Callable[[str], Erasure], *, scrub: bool) -> None:
    """Each is checked before any is erased. One that is erased already is only scrubbed again."""
    with scrubbing(backend, scrub=scrub):
        for step in (lambda it: it.check(), Erasure.carry_out):
            for id in ids:
                with suppress(Erased):
                    step(plan(id))


def prune(ids: Iterable[str], plan: Callable[[str], Erasure], *, dry_run: bool) -> Pruned:
    """The caller scrubs."""
    pruned = Pruned()
    for id in ids:
        try:
            erasure = plan(id)
            (erasure.check if dry_run else erasure.carry_out)()
        except Erased:
            continue
        except (Refused, StoreError) as error:
            if isinstance(error, StoreError) and error.code not in DAMAGE:
                raise
            pruned.passed_over[id] = error.detail
        else:
            pruned.ids.append(id)
    return pruned
