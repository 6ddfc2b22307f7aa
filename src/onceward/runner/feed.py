"""Wire envelopes in, one JSON line out for each."""

from collections.abc import Iterator
from functools import lru_cache, partial
from typing import TextIO

import msgspec

from onceward.kernel.driver import Committed, Fault, Rejected, normalize
from onceward.kernel.driver.faults import Rejection
from onceward.kernel.driver.wire.answers import AnswerLine, CommittedLine, RejectedLine, ReplayedLine
from onceward.kernel.driver.wire.normalize import MAX_ENVELOPE_BYTES
from onceward.stores.backend import Backend
from onceward.stores.operations import StoredOperation

OPEN_OPERATIONS = 1024

_encode = msgspec.json.Encoder().encode


class Feed:
    """Routes each envelope to its own operation in one store."""

    def __init__(self, backend: Backend):
        self._operation = lru_cache(OPEN_OPERATIONS)(partial(StoredOperation, backend))

    def answer(self, line: str | bytes) -> bytes:
        """One line of JSON, without its newline. Raises `StoreError` if the store fails."""
        try:
            return _encode(self._answer(line))
        except Rejection as damage:
            return _encode(RejectedLine(damage.fault))

    def _answer(self, line: str | bytes) -> AnswerLine:
        normalized = normalize(line)
        if isinstance(normalized, Fault):
            return RejectedLine(normalized)
        answer = self._operation(normalized.envelope.operation_id).submit(normalized)
        if isinstance(answer, Rejected):
            return RejectedLine(answer.fault)
        shape = CommittedLine if isinstance(answer, Committed) else ReplayedLine
        return shape(answer.record.step_seq, answer.rendered_step())


def envelope_lines(source: TextIO) -> Iterator[str]:
    """The lines that are not blank. Of one past the ceiling, only enough is kept to refuse it."""
    read = partial(source.readline, MAX_ENVELOPE_BYTES + 1)
    for chunk in iter(read, ""):
        line, blank = chunk.removesuffix("\n"), chunk.isspace()
        while len(chunk) > MAX_ENVELOPE_BYTES and not chunk.endswith("\n"):
            chunk = read()
            blank = blank and not chunk.strip()
        if not blank:
            yield line
