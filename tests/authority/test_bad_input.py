"""Bad input is refused by name, before anything is written."""

import pickle
import re

import pytest

from onceward import Kernel, Operation, Refused, StoreError

BAD = [
    *((attempt, words) for mistakes in MISTAKES.values() for words, attempt in mistakes if words),
    (lambda kernel: kernel.create("s", nodes={"a": {}}), "subject-exists"),
    (lambda kernel: kernel.status("t"), "there is no subject 't'"),
    (lambda kernel: kernel.issue_permit("s", Operation("start", node="c")), "has no node 'c'"),
    (lambda kernel: Kernel.open("memory://", executer=print), "'executer'"),
    (lambda kernel: Kernel.open("memory://", executor="run"), "executor must be a plain function"),
]


@pytest.mark.parametrize(("attempt", "named"), BAD, ids=[named for _, named in BAD])
def test_bad_input_is_named_and_changes_nothing(bench, attempt, named):
    before = bench.started().status
    with pytest.raises(Refused, match=re.escape(named)) as refusal:
        attempt(bench.kernel)
    assert pickle.loads(pickle.dumps(refusal.value)).code == refusal.value.code
    assert (bench.status, bench.kernel.subjects()) == (before, ["s"])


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
