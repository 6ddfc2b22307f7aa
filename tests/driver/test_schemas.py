import jsonschema
import msgspec

from driver.hosts import RandomHost
from driver.wire_support import submit
from onceward.kernel.driver import KernelTransaction
from onceward.kernel.driver.wire.envelope import Envelope
from onceward.tooling import schemas


class Wider(Envelope, frozen=True):
    session_id: str = ""


def test_no_shape_has_changed_without_a_new_version():
    assert schemas.changed() == [], "raise the version in tooling/schemas.py, and run that module"


def test_a_changed_shape_is_noticed_until_its_version_is_raised(tmp_path, monkeypatch):
    schemas.write_new(tmp_path)
    monkeypatch.setitem(schemas.SHAPES, "envelope", (1, Wider))
    schemas.write_new(tmp_path)
    assert schemas.changed(tmp_path) == ["envelope"]

    monkeypatch.setitem(schemas.SHAPES, "envelope", (2, Wider))
    schemas.write_new(tmp_path)
    assert schemas.changed(tmp_path) == []


def test_what_the_driver_reads_and_writes_is_valid_under_the_frozen_schemas():
    envelopes, lines, stored = (
        jsonschema.Draft202012Validator(msgspec.json.decode(schemas.path_of(name).read_bytes()))
        for name in ("envelope", "answer-line", "driver-record")
    )
    for seed in range(8):
        host, transaction, records = RandomHost(seed), KernelTransaction(), []
        for _ in range(15):
            envelope = msgspec.json.decode(msgspec.json.encode(host.next_envelope()))
            line = submit(transaction, envelope, records)
            host.observe(envelope, line)
            lines.validate(line)
            if line["status"] != "rejected":
                envelopes.validate(envelope)
        for record in records:
            stored.validate(msgspec.json.decode(record))
