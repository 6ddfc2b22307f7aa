"""A budget that many keys share: a subject of its own, on which each call holds its reserve.

A hold is an effect that is claimed for nobody, so that its ticket is dead at once and keeps no other call
waiting. Its report comes as a late one, which the authority charges whatever has happened since.
"""

import os
import threading
from collections.abc import Callable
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

    def hold(self, cost: Cost, effect_id: str) -> Attempt:
        """In place of any hold that this effect has. Raises `Refused`. GUARD-4."""
        effect = Effect(effect_id, "hold", effect_class="pure", reserve=cost.reserve)

        def decide(log: Transaction) -> Attempt | Refused:
            try:
                _keep_to(log, cost, effect)
                if log.clear_failure(_NODE) == "pending":
                    log.begin(Operation("start", node=_NODE))
                step = log.begin(Operation("perform", node=_NODE, effects=[effect]), _NOBODY)
            except Refused as refused:
                detail = refused.detail.replace("the subject", "it").replace(f"node {_NODE!r}", "it")
                return Refused(refused.code, f"budget {self._name!r}: {detail}", *refused.args[2:])
            assert step.attempt is not None
            return step.attempt

        if isinstance(held := self._transact(decide), Refused):
            raise held
        return held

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

    def _transact(self, decide: Callable[[Transaction], Value]) -> Value:
        with self._lock:
            # A digest, since a budget may be named for a customer. After an exception the log is opened anew.
            log = self._open or Transaction(self._backend, BUDGET_PREFIX + digest(self._name).hex())
            self._open, self._writes = None, self._writes + 1
            value = log.transact(lambda: decide(log))
            self._open = log if self._writes % _WRITES_PER_OPENING else None
            return value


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
