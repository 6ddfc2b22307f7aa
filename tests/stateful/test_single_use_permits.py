"""PERMIT-1: a permit authorises at most one commit, across threads, processes and restarts."""

from hypothesis import strategies as st
from hypothesis.stateful import initialize, invariant, rule

from onceward.model.authority.actions import Issue, Restart, Run, Share
from onceward.model.authority.state import Operation
from onceward.model.authority.values import Table
from stateful.lockstep import LockStep

WRITERS = st.sampled_from("AB")
NEXT_MOVE = {"pending": "start", "started": "fail", "failed": "replan"}


class SingleUsePermits(LockStep):
    """Writers copy each other's permits and present them again, while a node goes round and round."""

    rule_id, setup = "PERMIT-1", {"nodes": Table(a=Table(turns=None))}

    def __init__(self):
        super().__init__()
        self.permit_of = {}  # Each writer's, by number.
        self.answers = []  # For each permit, the answer each time that it was presented.

    @initialize()
    def hand_out_permits(self):
        for writer in "AB":
            self.ask_for_a_permit(writer, after_a_restart=False)

    @rule(writer=WRITERS, after_a_restart=st.booleans())
    def ask_for_a_permit(self, writer, after_a_restart):
        if after_a_restart:
            self.do(Restart())
        self.do(Issue(writer, Operation(NEXT_MOVE[self.state.subject.nodes["a"].phase], "a")))
        self.permit_of[writer] = len(self.answers)
        self.answers.append([])

    @rule(writer=WRITERS, whose=WRITERS, after_a_restart=st.booleans())
    def present_a_permit(self, writer, whose, after_a_restart):
        if after_a_restart:
            self.do(Restart())
        if self.do(Share(writer, whose)):
            self.permit_of[writer] = self.permit_of[whose]
        self.do(Run(writer))
        self.answers[self.permit_of[writer]].append(self.answer)

    @invariant()
    def a_spent_permit_only_gets_its_first_receipt_again(self):
        for first, *later in filter(None, self.answers):
            assert not any(it.committed for it in later)
            assert all((it.receipt == "first") == first.committed for it in later)


def test_single_use_permits():
    SingleUsePermits.check()
