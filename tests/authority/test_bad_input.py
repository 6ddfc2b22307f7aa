"""Bad input is refused by name, before anything is written."""

import pickle

import pytest

from onceward import Effect, Kernel, Operation, Refused, StoreError

LOOP = []
LOOP.append(LOOP)
X = Effect("x", "work")

BAD = [
    (lambda k: k.create(7, nodes={"a": {}}), "subject id must be a non-empty string"),
    (lambda k: k.create("t", nodes=["a"]), "nodes must be a mapping"),
    (lambda k: k.create("t", nodes={}), "at least one node"),
    (lambda k: k.create("t", nodes={"a\n": {}}), "control characters"),
    (lambda k: k.create("t", nodes={"a": {"comands": 1}}), "unknown-dimension.*'comands'"),
    (lambda k: k.create("t", nodes={"a": {"tokens": 1}}), "tokens, a subject budget"),
    (lambda k: k.create("t", nodes={"a": {}}, limits={"turns": 1}), "turns, a node budget"),
    (lambda k: k.create("t", nodes={"a": {"turns": -1}}), "'turns'.*not -1"),
    (lambda k: k.create("t", nodes={"a": {"turns": 1.5}}), "whole number"),
    (lambda k: k.create("t", nodes={"a": {"turns": True}}), "not True"),
    (lambda k: k.create("t", nodes={"a": {"turns": "3"}}), "not '3'"),
    (lambda k: k.create("t", nodes={"a": {"turns": 10**5000}}), "a huge integer"),
    (lambda k: k.create("t", nodes={"a": {"allowed_paths": "src/**"}}), "allowed_paths.*must be a list"),
    (lambda k: k.create("t", nodes={"a": {}}, canon={"status": "open"}), "openspec, git_candidate"),
    (lambda k: k.create("s", nodes={"a": {}}), "subject-exists"),
    (lambda k: k.status("t"), "subject-not-found.*'t'"),
    (lambda k: k.issue_permit("s", "start"), "must be an Operation"),
    (lambda k: k.issue_permit("s", Operation("start", node="c")), "unknown-node.*'c'"),
    (lambda k: k.run("start", None), "must be an Operation"),
    (lambda k: Operation("begin"), "one of status, start"),
    (lambda k: Operation("start"), "start needs `node`"),
    (lambda k: Operation("start", node="a", consumed={"turns": 1}), "takes no `consumed`"),
    (lambda k: Operation("perform", node="a", effects=[]), "at least one effect"),
    (lambda k: Operation("perform", node="a", effects=X), "effects must be a list"),
    (lambda k: Operation("perform", node="a", effects=[{"id": "x"}]), "must be an Effect"),
    (lambda k: Operation("perform", node="a", effects=[X, X]), "'x' twice"),
    (lambda k: Operation("fail", node="a", causes=["bad luck"]), "'bad luck'"),
    (lambda k: Operation("decide", node="a", effect_id="x", happened="no"), "True or False"),
    (lambda k: Operation("decide", node="a", effect_id="x", happened=False, value=1), "has no value"),
    (lambda k: Operation("repair", node="a", effects=[X], scope={"nodes": ["a"]}), "'nodes'"),
    (lambda k: Effect("", "work"), "id must be a non-empty string"),
    (lambda k: Effect("x" * 513, "work"), "limit is 512"),
    (lambda k: Effect("x", "work", effect_class="safe"), "'safe'"),
    (lambda k: Effect("x", "work", reserve={"gold": 1}), "unknown-dimension.*'gold'"),
    (lambda k: Effect("x", "work", paths="src/a.py"), "paths must be a list"),
    (lambda k: Effect("x", "work", {"a": [1, float("nan")]}), r"payload\['a'\]\[1\] is nan"),
    (lambda k: Effect("x", "work", {"a": {1, 2}}), "has type set"),
    (lambda k: Effect("x", "work", {1: "a"}), "has the key 1"),
    (lambda k: Effect("x", "work", "\ud800"), "payload cannot be stored"),
    (lambda k: Effect("x", "work", LOOP), "contains itself"),
    (lambda k: Kernel.open("memory://", executer=print), "'executer'"),
    (lambda k: Kernel.open("memory://", executor="run"), "executor must be a plain function"),
]


@pytest.mark.parametrize(("attempt", "named"), BAD, ids=[named for _, named in BAD])
def test_bad_input_is_named_and_changes_nothing(bench, attempt, named):
    before = bench.started().status
    with pytest.raises(Refused, match=named) as refusal:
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
