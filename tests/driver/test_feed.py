import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from driver import envelopes as wire
from driver.operation import Operation, envelope
from onceward.cli.app import app
from onceward.kernel.errors import StoreError
from onceward.runner.feed import Feed
from onceward.stores.memory import MemoryBackend

SMALL_TAIL = {"tail_bounds": {"soft_records": "3", "hard_records": "3"}}


@pytest.fixture(scope="module")
def story() -> tuple[list[bytes], list[dict]]:
    """The lines of a run that needs several checkpoints, and their answers."""
    operation = Operation()
    for _ in range(5):
        operation.turn("é\u2028")
    operation.reply()
    sent = [envelope(0, wire.configure(recovery_policy=SMALL_TAIL)), *operation.sent[1:]]
    return [json.dumps(line, ensure_ascii=False).encode() for line in sent], operation.lines


def feed(data: bytes, *options: str) -> list[dict]:
    result = CliRunner().invoke(app, ["feed", "-", *options], input=data)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.stdout_bytes.splitlines()]


def test_a_mark_crlf_and_blank_lines_change_nothing(story, tmp_path):
    lines, answers = story
    messy = tmp_path / "messy.jsonl"
    messy.write_bytes(b"\xef\xbb\xbf" + b"\r\n \t\r\n\r\n".join(lines))
    for argument, stdin in ((str(messy), b""), ("-", messy.read_bytes())):
        command = [sys.executable, "-m", "onceward", "feed", argument]
        output = subprocess.run(command, input=stdin, capture_output=True, check=True).stdout
        assert [json.loads(line) for line in output.splitlines()] == answers


def test_a_store_continues_an_operation_and_replays_its_original_prompts(story, tmp_path):
    lines, answers = story
    store = ("--store", f"sqlite:///{tmp_path}/runs.db")
    assert feed(b"\n".join(lines[:8]), *store) + feed(b"\n".join(lines[8:]), *store) == answers
    assert feed(b"\n".join(lines[::-1]), *store) == [line | {"status": "replayed"} for line in answers[::-1]]


def test_each_operation_id_is_its_own_operation():
    lines = [json.dumps(envelope(0, wire.configure(), name)) for name in ("a", "b", "a")]
    assert [line["status"] for line in feed("\n".join(lines).encode())] == [
        "committed",
        "committed",
        "replayed",
    ]


def signal_with(payload: bytes) -> bytes:
    return json.dumps(envelope(1, wire.signal("low", payload="HERE"))).encode().replace(b'"HERE"', payload)


def envelope_with(**fields) -> bytes:
    return json.dumps(envelope(1, wire.control("force_compact")) | fields).encode()


MALFORMED = {
    "not JSON": (lambda: b"hello", "JSON is malformed"),
    "cut short": (lambda: envelope_with()[:-3], "truncated"),
    "not an object": (lambda: b"[]", "Expected `object`"),
    "not UTF-8": (lambda: signal_with(b'"\xff"'), "UTF-8"),
    "lone surrogate": (lambda: signal_with(b'"\\ud800 and more"'), "surrogate"),
    "NaN": (lambda: signal_with(b"NaN"), "JSON is malformed"),
    "huge float": (lambda: signal_with(b"1e999"), "payload"),
    "huge integer": (lambda: signal_with(b"9" * 5000), "payload"),
    "deep": (lambda: signal_with(b"[" * 61 + b"]" * 61), "$.input.event.signal.payload"),
    "very deep": (lambda: signal_with(b"[" * 200_000), "$.input.event.signal.payload"),
    "open string": (lambda: b"[" * 60 + b"[]" * 9 + b'"' + b'\\"' * 200_000, "Expected `object`"),
    "wide": (lambda: signal_with(b"[" + b"0," * 65_536 + b"0]"), "$.input.event.signal.payload"),
    "long": (lambda: signal_with(b'"' + b"x" * 2**24 + b'"'), "16777216 bytes"),
    "repeated field": (lambda: envelope_with()[:-1] + b', "input_id": "z"}', "input_id"),
    "unknown field": (lambda: envelope_with(session_id="s"), "session_id"),
    "huge field name": (lambda: envelope_with(**{"k" * 10**6: 1}), "unknown field `kkk"),
    "id in bytes": (lambda: envelope_with(input_id="é" * 129), "$.input_id"),
    "id with newline": (lambda: envelope_with(input_id="a\n"), "$.input_id"),
    "time as number": (lambda: envelope_with(observed_at_ms=1), "$.observed_at_ms"),
    "leading zero": (lambda: envelope_with(observed_at_ms="01"), "$.observed_at_ms"),
    "time past 64 bits": (lambda: envelope_with(observed_at_ms=str(2**64)), "$.observed_at_ms"),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_a_malformed_line_gets_one_rejection_and_the_rest_still_run(story, case):
    (lines, answers), (make, named) = story, MALFORMED[case]
    first, rejected, *rest = feed(b"\n".join([lines[0], make(), *lines[1:]]))
    assert [first, *rest] == answers
    assert rejected["fault"]["code"] == "malformed_envelope"
    assert named in rejected["fault"]["message"] and len(rejected["fault"]["message"]) < 1000


def test_values_at_each_ceiling_are_accepted(story):
    at_limits = [
        signal_with(b"[" * 60 + b"]" * 60),
        signal_with(b"[" + b"0," * 65_535 + b"0]").replace(b'"in1"', json.dumps("é" * 128).encode()),
        envelope_with(input_id="last", observed_at_ms=str(2**64 - 1)),
    ]
    at_limits[0] = at_limits[0].replace(b'"in1"', b'"deep"')
    assert {line["status"] for line in feed(b"\n".join([*story[0][:2], *at_limits]))} == {"committed"}


@pytest.mark.parametrize(
    ("arguments", "named"),
    [(["absent.jsonl"], "absent.jsonl"), (["-", "--store", "x.db"], "invalid-store-url")],
)
def test_bad_usage_exits_2_and_names_the_cause(arguments, named):
    result = CliRunner().invoke(app, ["feed", *arguments], input=b"")
    assert (result.exit_code, named in result.output) == (2, True)


def test_two_feeds_may_share_an_operation(story):
    (lines, answers), backend = story, MemoryBackend()
    feeds = [Feed(backend), Feed(backend)]
    assert [json.loads(feeds[at % 2].answer(line)) for at, line in enumerate(lines)] == answers


class NoRoomForCheckpoints(MemoryBackend):
    def save_checkpoint(self, log, checkpoint):
        raise StoreError("store-io", "the disk is full")


def test_a_failed_checkpoint_does_not_hide_a_durable_commit(story):
    (lines, answers), operations = story, Feed(NoRoomForCheckpoints())
    assert [json.loads(operations.answer(line)) for line in lines[:3]] == answers[:3]
    with pytest.raises(StoreError, match="the disk is full"):
        operations.answer(lines[3])


class LosesOneReply(MemoryBackend):
    def append(self, log, position, record, keys):
        if (appended := super().append(log, position, record, keys)) and position == 1:
            raise StoreError("store-io", "the connection dropped")
        return appended


def test_a_write_of_unknown_fate_is_read_back(story):
    (lines, answers), operations = story, Feed(LosesOneReply())
    operations.answer(lines[0])
    with pytest.raises(StoreError):
        operations.answer(lines[1])
    assert json.loads(operations.answer(lines[1])) == answers[1] | {"status": "replayed"}


def test_a_damaged_checkpoint_costs_only_time_but_lost_records_are_refused(story):
    (lines, answers), backend, shorter = story, MemoryBackend(), MemoryBackend()
    for line in lines[:7]:
        Feed(backend).answer(line)
    Feed(shorter).answer(lines[0])
    shorter.save_checkpoint("driver/op", backend.load_checkpoint("driver/op"))
    assert json.loads(Feed(shorter).answer(lines[1]))["fault"]["code"] == "checkpoint_corrupted"
    backend.save_checkpoint("driver/op", b"junk")
    assert json.loads(Feed(backend).answer(lines[7])) == answers[7]
