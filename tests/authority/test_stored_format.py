"""A log that an earlier version wrote must open in this one, and its spent permit still be known (CAS-4).

`python tests/authority/test_stored_format.py` writes the sample of a new format. It never overwrites one.
"""

from pathlib import Path

import msgspec
from msgspec import Struct

import onceward
from onceward.kernel.authority import records
from onceward.kernel.authority.reports import Done, Failed
from onceward.kernel.authority.requests import Effect, Operation
from onceward.kernel.digests import canonical
from onceward.kernel.log.wrapped import seal
from onceward.runner.kernel import Kernel
from onceward.stores.authority import PREFIX, AuthorityStore
from onceward.stores.memory import MemoryBackend
from onceward.tooling.audit.revisions import head_after

SAMPLE = (Path(onceward.__file__).parent / "specs/stored/authority.v1.json").resolve()
SUBJECT = "sample"
LOG = PREFIX + SUBJECT


class Sample(Struct):
    key: bytes
    permit: str  # Spent, on `_first_operation`.
    revision: str  # That it led to.
    records: list[tuple[list[str], str]]  # Each with its keys.
    checkpoint: str


def _first_operation() -> Operation:
    return Operation(
        "start", node="a", effects=[Effect("x", "work", {"b": 1, "a": 2}, reserve={"tokens": 1})]
    )


def _released():
    sample, backend = msgspec.json.decode(SAMPLE.read_bytes(), type=Sample), MemoryBackend()
    backend.permit_key = sample.key
    for position, (keys, text) in enumerate(sample.records):
        backend.append(LOG, position, text.encode(), keys)
    return sample, AuthorityStore(backend)


def test_released_records_would_have_the_same_bytes_keys_and_digests_today():
    (sample, store), head = _released(), None
    for (keys, text), (record, change) in zip(sample.records, store.history(SUBJECT), strict=True):
        assert seal(change, record.at_ms, record.owner)[1].decode() == text
        assert sorted(records.keys(change)) == keys
        assert change.head in (None, head_after(head, change))
        head = change.head or head


def test_a_released_checkpoint_would_have_the_same_bytes_today():
    sample, store = _released()
    assert records.checkpoint(store.load(SUBJECT)).decode() == sample.checkpoint


def test_a_released_spent_permit_still_gets_its_first_answer():
    sample, store = _released()
    again = Kernel(store).run(_first_operation(), sample.permit)
    assert (again.revision, again.values) == (sample.revision, {"x": "done"})


def _make() -> Sample:
    answers: dict[str, Done | Failed] = {
        "x": Done("done", {"tokens": 2}),
        "y": Failed("no", {}, "code_defect"),
    }
    store = AuthorityStore(backend := MemoryBackend())
    kernel = Kernel(store, executor=lambda effect: answers[effect.id])
    kernel.create(SUBJECT, nodes={"a": {}, "b": {"allowed_paths": ["src/**"]}}, limits={"tokens": 9})
    result = kernel.run(first := _first_operation(), permit := kernel.issue_permit(SUBJECT, first))
    for name, node, effect_id in (("start", "b", "y"), ("perform", "a", "left in doubt")):
        operation = Operation(name, node=node, effects=[Effect(effect_id, "work")])
        kernel.run(operation, kernel.issue_permit(SUBJECT, operation))
    written = [
        (sorted(records.keys(change)), canonical(record).decode())
        for record, change in store.history(SUBJECT)
    ]
    checkpoint = records.checkpoint(store.load(SUBJECT)).decode()
    return Sample(backend.permit_key, permit.to_json(), str(result.revision), written, checkpoint)


if __name__ == "__main__":
    with SAMPLE.open("xb") as file:
        file.write(msgspec.json.format(msgspec.json.encode(_make())) + b"\n")
