"""CARRY-1: each journalled charge is charged exactly once, however many races it loses."""

from collections import Counter

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from onceward.model.authority.actions import Record, Restart
from onceward.model.authority.state import Effect, Report
from onceward.model.authority.values import Amounts
from stateful.lockstep import LockStep, new_work, next_step

NODE_OF = {"A": "a", "B": "b"}


class ExactlyOnceCarryOver(LockStep):
    """Two writers spend tokens and race. The loser retries, and adopts the result that it has paid for."""

    rule_id, setup = "CARRY-1", {}

    def __init__(self):
        super().__init__()
        self.commits = Counter()  # By node, as are the next two.
        self.spent = Counter()
        self.spent_at_last_commit = Counter()

    @rule(writer=st.sampled_from(sorted(NODE_OF)), tokens=st.integers(1, 1000))
    def take_the_next_step(self, writer, tokens):
        node, attempt = NODE_OF[writer], self.state.writers[writer].attempt
        work = new_work(self.state, node, Effect(f"{node}{self.commits[node]}"))
        self.do(action := next_step(self.state, writer, work, Report("done", Amounts(tokens=tokens))))
        if isinstance(action, Record):
            self.spent[node] += attempt.reports[0].usage["tokens"]
        if self.answer.committed:
            self.commits[node] += 1
            self.spent_at_last_commit[node] = self.spent[node]

    @rule()
    def restart_every_process(self):
        self.do(Restart())

    @invariant()
    def all_that_was_spent_is_charged_or_carried_over(self):
        for name, node in self.observed.subject.nodes.items():
            assert node.charged["tokens"] == self.spent_at_last_commit[name]
            assert node.charged["tokens"] + node.carry["tokens"] == self.spent[name]


def test_exactly_once_carry_over():
    ExactlyOnceCarryOver.check()
