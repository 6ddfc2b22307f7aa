"""What the driver's tests share: one input through a transaction, and the projection that is compared."""

import msgspec

from onceward.kernel.driver import Committed, KernelTransaction, Prepared, Rejected


def submit(transaction: KernelTransaction, envelope, records: list[bytes] | None = None) -> dict:
    """Prepare and commit, and give the answer in the form of a `feed` line."""
    answer = transaction.prepare(envelope)
    if isinstance(answer, Prepared):
        if records is not None:
            records.append(answer.record_bytes)
        answer = transaction.commit(answer.token, answer.record.record_digest)
    if isinstance(answer, Rejected):
        return {"status": "rejected", "fault": msgspec.to_builtins(answer.fault)}
    return {
        "status": "committed" if isinstance(answer, Committed) else "replayed",
        "step_seq": str(answer.step_seq),
        "planned_step": msgspec.json.decode(msgspec.json.encode(answer.rendered_step())),
    }


def project(line: dict) -> dict:
    if line["status"] == "rejected":
        return {"status": "rejected", "fault": line["fault"]["code"]}
    step = line["planned_step"]
    terminal = step["disposition"].get("terminal")
    return {
        "status": line["status"],
        "step_seq": line["step_seq"],
        "root_kind": step.get("root_kind"),
        "focus": step.get("focus"),
        "effects": [[e["effect_id"], e["effect"]["kind"]] for e in step["disposition"].get("effects", [])],
        "terminal": terminal and {"kind": terminal["kind"], "reason": _reason(terminal)},
    }


def _reason(terminal: dict) -> str:
    match terminal["kind"]:
        case "agent":
            return terminal["result"]["termination"]
        case "workflow":
            return terminal["outcome"]["status"]
        case "failed":
            return terminal["failure"]["code"]
    return terminal["reason"]
