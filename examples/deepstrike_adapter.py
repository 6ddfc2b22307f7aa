"""DeepStrike's kernel, held against the model of onceward's driver. It needs `deepstrike==0.2.60`.

    onceward check --spec examples/deepstrike_adapter.py:spec --impl examples/deepstrike_adapter.py:DeepStrike

That fails: docs/deepstrike.md explains the trace. With `:Onceward` for `:DeepStrike`, it passes.
"""

import json
from abc import ABC, abstractmethod
from types import SimpleNamespace

from attrs import evolve
from deepstrike._kernel import _CanonicalKernel

from onceward.adapters.driver import SPEC, answers
from onceward.adapters.driver.host import Host
from onceward.adapters.driver.scopes import scope
from onceward.model.driver import Config
from onceward.model.driver.actions import Approval, Reply, Start, ToolResults
from onceward.model.driver.state import Answer
from onceward.runner.feed import Feed
from onceward.spec import RuleBook
from onceward.stores.urls import open_backend

# They are small, since each start, rejection and replay costs DeepStrike's kernel about 70 ms.
ONE_TURN = scope(
    "one turn, and results out of turn",
    Config(),
    4,
    Start(),
    *(Reply(calls) for calls in ((), ("allowed",), ("asked",), ("vetoed",))),
    *(Approval(), Approval(("asked",))),
    anytime=(ToolResults(),),
)
RESENDS = scope("resends", Config(), 4, Start(), Reply(), Reply(("allowed",)), remembers=1)
# Every answer is compared. The rules are those whose hard cases these scopes reach: others would be vacuous.
BOOK = RuleBook({name: SPEC.book.rules[name] for name in ("END-2", "RESOLVE-1", "SPEND-2", "STEP-4")})
spec = evolve(SPEC, book=BOOK, scopes=[ONE_TURN, RESENDS], deep_scopes=(), fuzz_scopes=(), step_cost=50)


def decoded(text):
    return json.loads(text, object_hook=lambda fields: SimpleNamespace(**fields))


class WireAdapter(ABC):
    """Any kernel that speaks the wire format. It has no `observe`, so only its answers are compared."""

    def __init__(self, scope):
        self.host = Host(scope.config)

    @abstractmethod
    def exchange(self, envelope):
        """The answer, in the form of a line of `onceward feed`."""

    def apply(self, action):
        sent = self.host.addressed(action)
        line = self.exchange(self.host.envelope(sent).decode())
        if line.status == "rejected":
            return Answer("rejected", line.fault.code)
        if line.status == "committed":
            self.host = self.host.after(sent, line.planned_step)
        return Answer(line.status, planned=answers.planned(int(line.step_seq), line.planned_step))


class DeepStrike(WireAdapter):
    def __init__(self, scope):
        super().__init__(scope)
        self.kernel = _CanonicalKernel()

    def exchange(self, envelope):
        answer = self.kernel.prepare(envelope)
        if answer.status == "rejected":
            return SimpleNamespace(status="rejected", fault=decoded(answer.fault_json))
        if answer.status == "prepared":
            self.kernel.commit(answer.prepare_token, answer.record_digest)
        status = "committed" if answer.status == "prepared" else "replayed"
        step = decoded(answer.planned_step_json)
        return SimpleNamespace(status=status, step_seq=answer.step_seq, planned_step=step)


class Onceward(WireAdapter):
    def __init__(self, scope):
        super().__init__(scope)
        self.feed = Feed(open_backend("memory://"))

    def exchange(self, envelope):
        return decoded(self.feed.answer(envelope))
