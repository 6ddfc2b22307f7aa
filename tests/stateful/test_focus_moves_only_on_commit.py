"""FOCUS-1: the focus moves only on commit, and then to where the committed step says."""

from attrs import evolve
from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, precondition, rule

from onceward.adapters import driver
from onceward.model.driver.actions import (
    Abort,
    Append,
    ChildDone,
    Commit,
    Configure,
    Launched,
    Reply,
    Restart,
    Start,
)
from stateful.lockstep import LockStep


class FocusMovesOnlyOnCommit(LockStep):
    """An agent enters one workflow after another. Each step is planned, and then committed or dropped."""

    pair, rule_id, setup = driver.PAIR, "FOCUS-1", {}

    @initialize()
    def start_an_agent(self):
        self.do(Configure())
        self.do(Start())
        self.committed_focus = self.answer.planned.focus

    @precondition(lambda self: not self.state.staged)
    @rule()
    def plan_the_next_input(self):
        operation = self.state.live.operation
        if operation.awaited("spawn_tasks"):
            awaited = Launched()
        elif live := operation.nodes_that_are("live"):
            awaited = ChildDone(live[0])
        else:
            awaited = Reply(("nest",))
        self.do(evolve(awaited, via="prepare"))

    @precondition(lambda self: self.state.staged)
    @rule(then=st.sampled_from([Commit(), Restart()]))
    def make_it_durable(self, then):
        self.committed_focus = self.answer.planned.focus
        self.do(Append())
        self.do(then)

    @precondition(lambda self: self.state.staged)
    @rule(by=st.sampled_from([Abort(), Restart()]))
    def drop_it(self, by):
        self.do(by)

    @invariant()
    def the_focus_is_that_of_the_last_durable_step(self):
        assert self.observed.live.focus == self.committed_focus


def test_focus_moves_only_on_commit():
    FocusMovesOnlyOnCommit.check()
