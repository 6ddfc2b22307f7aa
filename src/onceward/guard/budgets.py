"""A budget that many keys share: a subject of its own, on which each call holds its reserve.

A hold is an effect that is claimed for nobody, so that its ticket is dead at once and keeps no other call
waiting. Its report comes as a late one, which the authority charges whatever has happened since.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from typing import TypeVar

from msgspec.structs import replace

from onceward.guard.function import Cost
from onceward.kernel.authority import budgets, views
from onceward.kernel.authority.reports import Report
from onceward.kernel.authority.requests import Effect, Operation, parse_subject, raise_to
from onceward.kernel.authority.state import NULL
from onceward.kernel.authority.steps import Attempt
from onceward.kernel.digests import digest
from onceward.kernel.errors import Refused
from onceward.kernel.sizes import SIZES
from onceward.runner import stepping
from onceward.runner.transaction import SUBJECT, Transaction, limits_of
from onceward.stores.backend import Backend

Value = TypeVar("Value")
BUDGET_PREFIX = "budget/"
_NODE, _NOBODY = "calls", ""
_WRITES_PER_OPENING = 10_000  # An open log remembers where each key is.


class Budget:
    """Threads may share it."""

    def __init__(self, backend: Backend, name: str):
        self._backend, self._name = backend, name
        self._lock = threading.Lock()
        self._open: Transaction | None = None
        self._writes = 0

    def refusal(self, cost: Cost, effect_id: str) -> Refused | None:
        """What `hold` would say now. It holds nothing."""

        def decide(log: Transaction) -> None:
            stepping.issue(log.authority, SUBJECT, _prepared(log, cost, effect_id), "")

        return self._or_refusal(decide)

    def hold(self, cost: Cost, effect_id: str) -> Attempt | Refused | None:
        """In place of any hold that this effect has. GUARD-4."""
        return self._or_refusal(lambda log: log.begin(_prepared(log, cost, effect_id), _NOBODY).attempt)

    def charge(self, held: Attempt, report: Report) -> None:
        """A call that is in doubt keeps its hold."""
        own = replace(report, effect_id=held.todo[0].id, value=NULL, error=None)
        self._transact(lambda log: stepping.take_step(log.authority, held.with_reports([own]), _NOBODY))

    def standing(self) -> views.Budget:
        def look(log: Transaction) -> views.Budget | None:
            if not log.logs.position:
                return None
            whole, node = views.subject_budget(log.draft()), views.node_status(log.draft(), _NODE)
            limits = {name: it for name, it in (whole.limits | node.limits).items() if it is not None}
            return views.Budget(
                {**limits}, *({it: amounts[it] for it in limits} for amounts in (whole.used, whole.held))
            )

        if (found := self._transact(look)) is None:
            raise Refused("budget-not-found", f"no call has used a budget {self._name!r} in this store")
        return found

    def _or_refusal(self, decide: Callable[[Transaction], Value]) -> Value | Refused:
        def caught(log: Transaction) -> Value | Refused:
            try:
                return decide(log)
            except Refused as refused:
                detail = refused.detail.replace("the subject", "it").replace(f"node {_NODE!r}", "it")
                return Refused(refused.code, f"budget {self._name!r}: {detail}", *refused.args[2:])

        return self._transact(caught)

    def _transact(self, decide: Callable[[Transaction], Value]) -> Value:
        with self._lock:
            # After an exception the log is opened anew.
            log = self._open or Transaction(self._backend, log_of(self._name))
            self._open, self._writes = None, self._writes + 1
            value = log.transact(lambda: decide(log))
            self._open = log if self._writes % _WRITES_PER_OPENING else None
            return value


def log_of(name: str) -> str:
    """A digest, since a budget may be named for a customer."""
    return BUDGET_PREFIX + digest(name).hex()


def releasing(backend: Backend, log_name: str, effect_id: str) -> Callable[[], object]:
    """What frees the hold that this effect has now, and no later one."""
    log = Transaction(backend, log_name)
    if not log.logs.position or (entry := log.subject.open.get(effect_id)) is None:
        return lambda: None
    ruling = Operation("decide", node=_NODE, effect_id=effect_id, happened=False, run=entry.latest_run)

    def decide() -> None:
        with suppress(Refused):  # The call is being made again.
            log.begin(ruling)

    return lambda: log.transact(decide)


def _prepared(log: Transaction, cost: Cost, effect_id: str) -> Operation:
    effect = Effect(effect_id, "hold", effect_class="pure", reserve=cost.reserve)
    _keep_to(log, cost, effect)
    if log.clear_failure(_NODE) == "pending":
        log.begin(Operation("start", node=_NODE))
    return Operation("perform", node=_NODE, effects=[effect])


def _keep_to(log: Transaction, cost: Cost, effect: Effect) -> None:
    """A limit that is higher in this program raises the budget's. One that is lower binds this program.

    So a deploy takes effect at once, either way, and the processes that it has yet to replace go on.
    """
    nodes, limits = {_NODE: limits_of("node", cost.limits)}, limits_of("subject", cost.limits)
    charter, plans = parse_subject(SUBJECT, nodes, limits, None)
    if not log.logs.position:
        log.authority.create(charter, plans)
    own, stored = (
        charter.limits | plans[_NODE].limits,
        log.subject.charter.limits | log.subject.plans[_NODE].limits,
    )
    if higher := {name: cost.limits[name] for name, limit in own.items() if limit > stored.get(name, limit)}:
        log.begin(raise_to(higher, [_NODE]))
    if any(name not in stored or limit < stored[name] for name, limit in own.items()):
        draft = log.draft()
        draft.subject = replace(draft.subject, charter=charter, plans=draft.subject.plans.update(plans))
        if refusal := budgets.dispatch_refusal(draft, _NODE, [effect.work]):
            raise refusal.exception()


class Budgets:
    def __init__(self, backend: Backend):
        self._of_process = lru_cache(SIZES.cached_subjects)(lambda process, name: Budget(backend, name))

    def __getitem__(self, name: str) -> Budget:
        return self._of_process(os.getpid(), name)
