"""JOURNAL-1: a completed effect stays completed, with the value that it had."""

from hypothesis import strategies as st
from hypothesis.stateful import invariant, rule

from onceward.model.authority.actions import Disconnect, Execute, Record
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

    def go_on(self, writer, steps):
        work = new_work(self.state, "a", Effect(f"e{len(self.values)}", "idempotent-keyed"))
        for _ in range(steps):
            self.do(next_step(self.state, writer, work, Report("done", value="first")))

    @rule(writer=st.sampled_from("AB"), report=LATE_REPORTS)
    def lose_the_lock_or_report_late(self, writer, report):
        attempt = self.state.writers[writer].attempt
        if not attempt:
            self.go_on(writer, steps=2)
            self.do(Disconnect(writer))
        elif attempt.calls[0].effect.id in self.values:
            self.do(Execute(writer, (report,)))
            self.do(Record(writer))

    @rule(steps=st.sampled_from([4, 3, 2, 1]))
    def take_over(self, steps):
        self.go_on("C", steps)

    @invariant()
    def completed_stays_completed(self):
        journal = self.observed.subject.journal
        completed = {name: entry.value for name, entry in journal.items() if entry.status == "completed"}
        assert completed.items() >= self.values.items()
        self.values = completed


def test_completed_is_absorbing():
    CompletedIsAbsorbing.check()
