"""Bad input is refused by name, before anything is written."""

import pickle
import re

import pytest

from authority.mistakes import JUST_WITHIN_LIMITS, MISTAKES
from onceward import Kernel, Operation, Refused, StoreError
from onceward.adapters.authority.api_calls import answer_to

BAD = [
    *((code, words, attempt) for code, mistakes in MISTAKES.items() for words, attempt in mistakes),
    ("subject-exists", "'s'", lambda kernel: kernel.create("s", nodes={"a": {}})),
    ("subject-not-found", "there is no subject 't'", lambda kernel: kernel.status("t")),
    ("unknown-node", "has no node 'c'", lambda it: it.issue_permit("s", Operation("start", node="c"))),
    ("invalid-argument", "'executer'", lambda kernel: Kernel.open("memory://", executer=print)),
    ("invalid-argument", "executor must be a plain", lambda kernel: Kernel.open("memory://", executor="run")),
]


@pytest.mark.parametrize(("code", "named", "attempt"), BAD, ids=[named[:80] for _, named, _ in BAD])
def test_bad_input_is_named_and_changes_nothing(bench, code, named, attempt):
    before = bench.started().status
    with pytest.raises(Refused, match=re.escape(named)) as refusal:
        attempt(bench.kernel)
    assert pickle.loads(pickle.dumps(refusal.value)).code == code
    assert "None" in named or "None" not in str(refusal.value)  # No part of the message is missing.
    assert (bench.status, bench.kernel.subjects()) == (before, ["s"])


@pytest.mark.parametrize("attempt", JUST_WITHIN_LIMITS)
def test_input_just_within_the_limits_is_taken(attempt):
    assert answer_to(lambda: attempt(None)).outcome == "ok"


@pytest.mark.parametrize("permit", ["", "{}", b"\xff", {}, 7, object()], ids=range(6))
def test_something_that_is_no_permit_is_blocked(bench, permit):
    assert bench.started().kernel.run(Operation("stop"), permit).code == "permit-not-runtime-issued"
    assert not bench.status.ended


def test_effects_without_an_executor_are_refused_before_the_claim(on_disk):
    before = on_disk.started().status
    with pytest.raises(Refused, match="executor-required"):
        on_disk.perform(kernel=on_disk.open(executor=None))
    assert on_disk.status == before


@pytest.mark.parametrize(
    "url", ["orders.db", "sqlite://orders.db", "sqlite:///:memory:", "mysql://me:secret@host/db"]
)
def test_a_bad_url_makes_no_file_and_repeats_no_password(url, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreError, match="invalid-store-url") as error:
        Kernel.open(url)
    assert "secret" not in str(error.value)
    assert list(tmp_path.iterdir()) == []
