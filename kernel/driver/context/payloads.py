"""Bodies that the host holds: large tool results and archived history, and reading them back."""

import re

from onceward.kernel.digests import sha256_text
from onceward.kernel.driver.context import memory
from onceward.kernel.driver.draft import Draft
from onceward.kernel.driver.faults import Declined, Rejection
from onceward.kernel.driver.state import Handle
from onceward.kernel.driver.wire.outcomes import ExternalResult, InlineResult, PageOutReceipt, PayloadLoaded
from onceward.kernel.driver.wire.steps import ArchivePageOut, LoadPayload

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}")


def take_inline(draft: Draft, inline: InlineResult) -> None:
    result, threshold = inline.result, draft.config.payload_policy.inline_threshold_bytes
    if len(result.output.encode()) >= threshold:
        problem = f"the output of {inline.call_id!r} reaches {threshold} bytes: send it as an external result"
        raise Rejection("resource_limit_exceeded", problem)
    memory.answer(
        draft,
        inline.call_id,
        result.output,
        is_error=result.is_error,
        tokens=result.tokens,
        attachment=result.attachment,
    )


def take_external(draft: Draft, result: ExternalResult) -> None:
    policy, call_id = draft.config.payload_policy, result.call_id
    if not _DIGEST.fullmatch(result.digest):
        problem = f"the digest of {call_id!r} is not `sha256:` and 64 lowercase hex digits"
        raise Rejection("malformed_envelope", problem)
    if int(result.original_size) < policy.inline_threshold_bytes:
        problem = f"the original_size of {call_id!r} is below inline_threshold_bytes: send it inline"
        raise Rejection("malformed_envelope", problem)
    if len(result.preview.encode()) > policy.preview_bytes:
        problem = f"the preview of {call_id!r} is longer than {policy.preview_bytes} bytes"
        raise Rejection("resource_limit_exceeded", problem)
    draft.handles.put(call_id, Handle(result.payload_ref, result.digest, result.original_size))
    text = f"{result.preview}\n[Preview of {result.original_size} bytes. {_how_to_read(call_id)}]"
    memory.answer(draft, call_id, text, is_error=result.is_error, attachment=result.attachment)


def take_receipt(draft: Draft, effect: ArchivePageOut, receipt: PageOutReceipt) -> None:
    expected = (effect.handle_id, effect.payload.digest, effect.payload.original_size)
    if (receipt.handle_id, receipt.digest, receipt.original_size) != expected:
        problem = "the receipt does not echo the effect's handle_id, digest and original_size"
        raise Rejection("unexpected_effect_outcome", problem)
    draft.handles.put(effect.handle_id, Handle(receipt.payload_ref, receipt.digest, receipt.original_size))
    memory.tell(draft, f"[Earlier messages were archived. {_how_to_read(effect.handle_id)}]")


def request_load(draft: Draft, handle_id: str) -> None:
    handle = draft.handles.now.get(handle_id)
    if handle is None:
        raise Declined(f"no body is held outside the context under {handle_id!r}")
    draft.effects.append(LoadPayload(handle_id, handle.payload_ref))


def take_loaded(draft: Draft, effect: LoadPayload, loaded: PayloadLoaded) -> None:
    """The body must be the one whose digest is on record (RESOLVE-2)."""
    payload, body = loaded.payload, loaded.payload.content.encode()
    actual = Handle(effect.payload_ref, sha256_text(body), str(len(body)))
    claimed = Handle(effect.payload_ref, payload.digest, payload.original_size)
    if loaded.handle_id != effect.handle_id or not actual == claimed == draft.handles.now.get(
        effect.handle_id
    ):
        problem = f"the payload does not match the handle, size and digest on record for {effect.handle_id!r}"
        raise Rejection("unexpected_effect_outcome", problem)
    draft.handles.put(effect.handle_id, None)
    memory.tell(draft, f"[Full content of {effect.handle_id}]\n{payload.content}", aside=False)


def _how_to_read(handle_id: str) -> str:
    return f'read_result with call_id "{handle_id}" loads the whole.'
