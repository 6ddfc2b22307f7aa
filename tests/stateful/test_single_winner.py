"""CAS-1: at most one commit follows any revision."""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from onceward.model.authority.actions import Issue, Run
from onceward.model.authority.state import Effect, Report
from stateful.lockstep import LockStep, new_work, next_step

NODE_OF = {"A": "a", "B": "b"}
WRITERS = st.sampled_from(sorted(NODE_OF))


class SingleWinner(LockStep):
    """Two writers, each on a node of its own, race for the subject's next revision."""

    rule_id, setup = "CAS-1", {}

    def __init__(self):
        super().__init__()
        self.planned_from = {}  # The revision at which each writer got its permit.
        self.winners = Counter()  # By revision.

    @rule(writer=WRITERS)
    def take_the_next_step(self, writer):
        work = new_work(self.state, NODE_OF[writer], Effect(f"{writer}{self.winners.total()}"))
        self.do(action := next_step(self.state, writer, work, Report("done")))
        if isinstance(action, Issue):
            self.planned_from[writer] = self.winners.total()
        self.count_a_win(writer)

    @rule(writer=WRITERS)
    def present_a_permit_however_old(self, writer):
        if self.do(Run(writer)):
            self.count_a_win(writer)

    def count_a_win(self, writer):
        if self.answer.committed:
            self.winners[self.planned_from[writer]] += 1

    @invariant()
    def each_revision_has_one_winner(self):
        assert set(self.winners.values()) <= {1}


def test_single_winner():
    SingleWinner.check()
