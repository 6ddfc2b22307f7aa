"""JOURNAL-1: a completed effect stays completed, with the value that it had."""

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from onceward.model.authority.actions import Disconnect, Execute, Record, Run
from onceward.model.authority.state import Effect, Report
from onceward.model.authority.values import Table
from stateful.lockstep import LockStep, new_work, next_step

LATE_REPORTS = st.sampled_from([Report("failed"), Report("raised"), Report("done", value="late")])


class CompletedIsAbsorbing(LockStep):
    """A and B keep losing their locks in the middle of an effect. C takes over, and they report late."""

    rule_id = "JOURNAL-1"
    setup = {"writers": ("A", "B", "C"), "limits": Table(effect_attempts=None)}

    def __init__(self):
        super().__init__()
        self.values = {}  # Of each effect that has been seen completed.

    def go_on(self, writer):
        work = new_work(self.state, "a", Effect(f"e{len(self.values)}", "idempotent-keyed"))
        self.do(next_step(self.state, writer, work, Report("done", value="first")))

    @rule(writer=st.sampled_from("AB"))
    def begin_the_effect_and_lose_the_lock(self, writer):
        if not self.state.writers[writer].attempt:
            self.go_on(writer)
            self.do(Run(writer))
            self.do(Disconnect(writer))

    @rule()
    def take_over(self):
        self.go_on("C")

    @rule(writer=st.sampled_from("AB"), report=LATE_REPORTS)
    def report_late(self, writer, report):
        attempt = self.state.writers[writer].attempt
        if attempt and attempt.calls[0].effect.id in self.values:
            self.do(Execute(writer, (report,)))
            self.do(Record(writer))

    @invariant()
    def completed_stays_completed(self):
        journal = self.observed.subject.journal
        completed = {name: entry.value for name, entry in journal.items() if entry.status == "completed"}
        assert completed.items() >= self.values.items()
        self.values = completed


def test_completed_is_absorbing():
    CompletedIsAbsorbing.check()
