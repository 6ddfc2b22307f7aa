"""A stored record as plain JSON: what its digests must cover, and how a forger would seal one."""

import json
from typing import Any

from onceward.checker.content.envelopes import Json, digest_of


def _compact(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode()


def resealed(data: bytes, **changes: object) -> bytes:
    """The last field is the digest, and covers the whole with itself left empty."""
    fields = json.loads(data)
    seal, _ = fields.popitem()
    fields |= changes
    return _compact({**fields, seal: digest_of(_compact({**fields, seal: ""}))})


def unsound_fields(data: bytes, sent: Json, number: int, previous: bytes | None) -> tuple[str, ...]:
    record = json.loads(data)
    step, envelope = record["step"], record["canonical_input"]
    effects = [[it["effect_id"], it["effect"]["kind"]] for it in step["disposition"].get("effects", ())]
    decided = [step.get("root_kind"), step.get("focus"), effects, step["disposition"].get("terminal")]
    wanted: dict[str, Any] = {
        "operation_id": sent["operation_id"],
        "input_id": sent["input_id"],
        "step_seq": str(number),
        "previous_record_digest": previous and json.loads(previous)["record_digest"],
        "input_digest": digest_of(_compact(envelope)),
        "step_digest": digest_of(_compact(decided)),
        "record_digest": json.loads(resealed(data))["record_digest"],
    }
    wrong = [name for name, value in wanted.items() if record[name] != value]
    # A configuration outlives its defaults, so it is written in full. Nothing else is.
    in_full = number > 0 or envelope["input"]["config"].get("signal_policy")
    return (*wrong, *["canonical_input"] * (not in_full), *["step"] * (not all(step.values())))
