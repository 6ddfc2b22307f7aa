"""What each host of a driver's effect is given."""

from typing import NamedTuple

from onceward.agent.definition import Definition
from onceward.agent.hosts.past import Past
from onceward.agent.log.claims import Claims, local_job
from onceward.agent.log.notes import CallRef, Closing, closing_key
from onceward.agent.log.transaction import RunTransaction, effect_id, insist
from onceward.agent.options import RunOptions
from onceward.kernel.authority.state import Entry, Refusal
from onceward.kernel.driver import Fault, OperationState
from onceward.kernel.driver.wire.commands import UpdateDeadline
from onceward.kernel.driver.wire.envelope import DeliverExternalEvent, HostControl, ResolveEffect
from onceward.kernel.driver.wire.events import DeliverSignal, Signal
from onceward.kernel.driver.wire.outcomes import EffectFailed, EffectFailure, EffectResult
from onceward.kernel.driver.wire.scalars import Urgency
from onceward.kernel.driver.wire.steps import PublishedEffect
from onceward.runner.functions import ToolContext

MISMATCH = "run-mismatch"


def idempotency_key(nonce: str, effect: str) -> str:
    return f"{nonce}:{effect}"


def signal(text: str, urgency: Urgency) -> DeliverExternalEvent:
    return DeliverExternalEvent(DeliverSignal("operator", 1, Signal("operator", urgency, payload=text)))


def mismatch(missing: str) -> Refusal:
    return Refusal(MISMATCH, f"the run needs {missing}, which this program does not have")


class Pending(NamedTuple):
    """An effect that an operation waits on. Its host starts what it can, and resolves it when all is in."""

    claims: Claims
    nonce: str
    root: Definition
    path: tuple[str, ...]  # The names that lead from the root to this operation's agent.
    definition: Definition
    operation_id: str
    state: OperationState
    published: PublishedEffect
    options: RunOptions
    past: Past | None  # Of a run on a thread.

    @property
    def run(self) -> RunTransaction:
        return self.claims.run

    def effect_id(self, label: str) -> str:
        return effect_id(self.published, label)

    def idempotency_key(self, effect: str) -> str:
        return idempotency_key(self.nonce, effect)

    def context(self, call: CallRef) -> ToolContext:
        return ToolContext(
            self.idempotency_key(call.id), self.run.run_id, call.call_id, deps=self.options.deps
        )

    def settle_locally(self, value: object = None) -> Entry | None:
        kind = self.published.effect.kind
        effect = self.effect_id(kind)
        return self.claims.settle(effect, self.operation_id, lambda _: local_job(effect, kind, value))

    def resolve(self, result: EffectResult) -> Fault | None:
        return self.run.resolve(self.operation_id, self.published, result)

    def fail(self, failure: EffectFailure) -> None:
        resolution = ResolveEffect(self.published.effect_id, EffectFailed(failure))
        insist(self.run.submit(self.operation_id, resolution))

    def lacks(self, missing: str) -> None:
        """Today's program cannot do what is open. All else goes on, and then the run is blocked."""
        self.claims.refusals.append(mismatch(missing))

    def tell(self, text: str) -> None:
        """The model sees this before its next reply."""
        insist(self.run.submit(self.operation_id, signal(text, "low")))

    def ask_for_the_final_answer(self, code: str) -> None:
        self.run.note(Closing(code), [closing_key(self.operation_id)])
        insist(self.run.submit(self.operation_id, HostControl(UpdateDeadline("0"))))
