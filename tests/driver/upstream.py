"""DeepStrike's kernel as a black box that answers in the form of `feed` lines."""

import json

from deepstrike._kernel import _CanonicalKernel

from driver.envelopes import receipt


class Upstream:
    def __init__(self):
        self.kernel = _CanonicalKernel()
        self.stale = False
        self.committed: list[str] = []
        self.archives: dict[str, dict] = {}

    def submit(self, envelope: dict) -> dict:
        text = json.dumps(self._with_own_receipt(envelope))
        if self.stale:
            self._rebuild()
        answer = self.kernel.prepare(text)
        self.stale = answer.status != "prepared"
        if answer.status == "prepared":
            self.kernel.commit(answer.prepare_token, answer.record_digest)
            self.committed.append(text)
        if answer.status == "rejected":
            return {"status": "rejected", "fault": json.loads(answer.fault_json)}
        step = json.loads(answer.planned_step_json)
        for published in step["disposition"].get("effects", []):
            if published["effect"]["kind"] == "archive_page_out":
                self.archives[published["effect_id"]] = published["effect"]
        status = "committed" if answer.status == "prepared" else "replayed"
        return {"status": status, "step_seq": str(answer.step_seq), "planned_step": step}

    def _rebuild(self) -> None:
        """It loses state on every rejection and replay."""
        self.kernel = _CanonicalKernel()
        for text in self.committed:
            answer = self.kernel.prepare(text)
            self.kernel.commit(answer.prepare_token, answer.record_digest)

    def _with_own_receipt(self, envelope: dict) -> dict:
        """A receipt echoes a digest of the archived text, and each kernel words that text its own way."""
        payload = envelope["input"]
        archive = self.archives.get(payload.get("effect_id"))
        ours = payload.get("outcome", {}).get("result", {}).get("receipt")
        if archive is None or ours is None:
            return envelope
        outcome = {"status": "succeeded", "result": receipt(archive | {"handle_id": ours["handle_id"]})}
        return envelope | {"input": payload | {"outcome": outcome}}
