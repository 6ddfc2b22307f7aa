"""The records since the last acknowledged checkpoint, which a transaction keeps at hand."""

from immutables import Map
from msgspec import Struct

from onceward.kernel.driver.context.rendering import calls_provider
from onceward.kernel.driver.journal import Journal
from onceward.kernel.driver.records import Record
from onceward.kernel.driver.state import OperationState


class Link(Struct, frozen=True, gc=False):
    record: Record
    data: bytes
    state: OperationState | None  # Kept only where a prompt may have to be rendered again.


class Tail(Struct, frozen=True):
    start: int  # How many steps the checkpoint covers.
    base_digest: str | None
    base_state: OperationState | None
    links: Map[int, Link] = Map()
    by_key: Map[str, Record] = Map()
    size: int = 0

    def plus(self, record: Record, data: bytes, state: OperationState | None) -> "Tail":
        by_key = self.by_key
        for key in record.keys:
            by_key = by_key.set(key, record)
        link = Link(record, data, state if calls_provider(record.step) else None)
        links = self.links.set(int(record.step_seq), link)
        return Tail(self.start, self.base_digest, self.base_state, links, by_key, self.size + len(data))

    def digest_after(self, step_seq: int) -> str | None:
        if (link := self.links.get(step_seq)) is not None:
            return link.record.record_digest
        return self.base_digest if step_seq == self.start - 1 else None

    def state_after(self, step_seq: int) -> OperationState | None:
        if (link := self.links.get(step_seq)) is not None:
            return link.state
        return self.base_state if step_seq == self.start - 1 else None

    def after(self, step_seq: int) -> "Tail":
        """What is left once a checkpoint covers this step."""
        tail = Tail(step_seq + 1, self.digest_after(step_seq), self.state_after(step_seq))
        for later in range(step_seq + 1, self.start + len(self.links)):
            link = self.links[later]
            tail = tail.plus(link.record, link.data, link.state)
        return tail

    def added_to(self, journal: Journal, through_step_seq: int) -> Journal:
        for step_seq in range(self.start, through_step_seq + 1):
            link = self.links[step_seq]
            journal = journal.including(step_seq, link.data, link.record.keys)
        return journal
