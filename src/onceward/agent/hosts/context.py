"""Hosts page-out, and the loading of large bodies. A body is the value of an effect."""

from onceward.agent.hosts.pending import Pending
from onceward.agent.log import batches
from onceward.agent.log.transaction import insist
from onceward.kernel.driver.wire import outcomes, steps
from onceward.kernel.driver.wire.work import Payload


def host_archive(pending: Pending) -> None:
    effect = pending.published.effect
    assert isinstance(effect, steps.ArchivePageOut)
    payload, reference = effect.payload, pending.effect_id(effect.kind)
    if pending.settle_locally(payload.content):
        receipt = outcomes.PageOutReceipt(effect.handle_id, reference, payload.digest, payload.original_size)
        insist(pending.resolve(outcomes.PageOutArchived(receipt)))


def host_load(pending: Pending) -> None:
    effect = pending.published.effect
    assert isinstance(effect, steps.LoadPayload)
    if pending.settle_locally() is None:
        return
    handle = pending.state.handles[effect.handle_id]
    content, _ = batches.result_of(pending.run, effect.payload_ref)
    payload = Payload(content, handle.digest, handle.original_size)
    if fault := pending.resolve(outcomes.PayloadLoaded(effect.handle_id, payload)):
        pending.fail(outcomes.EffectFailure("resource_exhausted", fault.message))
