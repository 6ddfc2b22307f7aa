"""An audit that remembers what has held gives the verdicts of one that asks the model every time."""

import json
from copy import copy
from itertools import count

import msgspec
import pytest

from onceward import Done, Effect, Failed, Kernel, Operation
from onceward.kernel.authority import records
from onceward.stores.authority import AuthorityStore
from onceward.stores.memory import MemoryBackend
from onceward.tooling.audit import store
from onceward.tooling.audit.cases import Case, Run
from onceward.tooling.audit.errors import DisagreementError
from onceward.tooling.audit.judge import Judge

ADDED = {"flagged": True, "changed": True, "unanswered": 2, "fence": 1, "usage": {"tokens": 1}, "value": 7}
ADDED |= {"used": {"tokens": 1}, "held": {"tokens": 1}, "ended": "stop", "released": ["a"], "claimed": "b"}


def history(usage):
    backend, ids = MemoryBackend(), count()

    def executor(effect):
        return Failed("no", usage) if effect.kind == "bad" else Done({"of": effect.id}, usage)

    def do(name, **arguments):
        kernel.run(operation := Operation(name, node="a", **arguments), kernel.issue_permit("s", operation))

    kernel = Kernel(AuthorityStore(backend), executor=executor)
    kernel.create("s", nodes={"a": {}, "b": {}})
    do("start")
    for size in (1, 1, 1, 2, 2):
        do("perform", effects=[Effect(f"e{(it := next(ids))}", "work", it) for _ in range(size)])
    do("perform", effects=[Effect("last", "bad")])
    return backend


def judged(backend, monkeypatch):
    """What the judge was given for each record, how often it asked the model, and the judge."""
    cases, asked = [], []

    class Watched(Judge):
        def take(self, case, runs):
            cases.append(case._replace(run=copy(case.run)))
            return super().take(case, runs)

        def _step(self, *arguments):
            asked.append(1)
            return super()._step(*arguments)

    monkeypatch.setattr(store, "Judge", lambda judge=Watched(): judge)  # noqa: B008
    assert store.audit(backend).disagreement is None
    return list(cases), len(asked), store.Judge()


def altered(value):
    """Each JSON value that differs from it in one place."""
    if isinstance(value, dict):
        yield from ({**value, name: it} for name, it in ADDED.items() if name not in value)
        for name, inner in value.items():
            rest = {other: it for other, it in value.items() if other != name}
            yield from (rest, {**rest, "e0": inner}, *({**value, name: it} for it in altered(inner)))
    elif isinstance(value, list):
        for at, inner in enumerate(value):
            yield from ([*value[:at], *it, *value[at + 1 :]] for it in ([], *zip(altered(inner))))
    elif isinstance(value, str):
        yield from ("e0", "b", "failed", "pure", "AAAA")
    elif isinstance(value, int):
        yield not value if isinstance(value, bool) else value + 1


def verdict(judge, run, before, change, entries):
    run = Run(change.request or run.request, run.fence, run.commits, run.awaited)
    try:
        after = records.apply(before, change, records.seal(change)[0])
        return judge.take(Case(run, before, change, after, entries), {})
    except (DisagreementError, KeyError, ValueError) as error:
        return repr(error)


def test_no_altered_record_passes_for_one_that_has_held(monkeypatch):
    cases, _, remembering = judged(history({}), monkeypatch)
    verdicts = []
    for run, before, change, _, entries in cases[5:]:
        for each in altered(json.loads(msgspec.json.encode(change))):
            try:
                forged = msgspec.json.decode(json.dumps(each), type=records.Change)
            except msgspec.ValidationError:
                continue
            verdicts.append(verdict(Judge(), run, before, forged, entries))
            assert verdict(remembering, run, before, forged, entries) == verdicts[-1]
    assert 100 < sum(isinstance(it, str) for it in verdicts) < len(verdicts)


@pytest.mark.parametrize(("usage", "spared"), [({}, 7), ({"tokens": 1}, 0)])
def test_the_model_is_asked_again_unless_only_names_differ(monkeypatch, usage, spared):
    cases, asked, _ = judged(history(usage), monkeypatch)
    assert len(cases) - asked == spared
