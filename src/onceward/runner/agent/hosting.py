"""What each host of a driver's effect is given."""

from typing import NamedTuple

from onceward.kernel.authority.state import Entry
from onceward.kernel.driver import Fault, OperationState
from onceward.kernel.driver.wire.outcomes import EffectResult
from onceward.kernel.driver.wire.steps import PublishedEffect
from onceward.runner.agent.books import Books, effect_id
from onceward.runner.agent.claims import Claims, local_job
from onceward.runner.agent.definition import Definition


class Pending(NamedTuple):
    """An effect that an operation waits on. Its host starts what it can, and resolves it when all is in."""

    claims: Claims
    nonce: str
    definition: Definition
    operation_id: str
    state: OperationState
    published: PublishedEffect

    @property
    def books(self) -> Books:
        return self.claims.books

    def effect_id(self, label: str) -> str:
        return effect_id(self.published, label)

    def idempotency_key(self, effect: str) -> str:
        return f"{self.nonce}:{effect}"

    def settle_locally(self, value: object = None) -> Entry | None:
        kind = self.published.effect.kind
        effect = self.effect_id(kind)
        return self.claims.settle(effect, self.operation_id, lambda _: local_job(effect, kind, value))

    def resolve(self, result: EffectResult) -> Fault | None:
        return self.books.resolve(self.operation_id, self.published, result)
