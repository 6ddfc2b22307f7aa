"""What the machines of this folder share: each action goes to the model and to the kernel's public API."""

from hypothesis import HealthCheck, seed, settings
from hypothesis.stateful import RuleBasedStateMachine, invariant, run_state_machine_as_test

from onceward.adapters import authority
from onceward.model.authority.actions import Execute, Issue, Record, Run
from onceward.model.authority.state import Operation
from onceward.spec.machine import Machine


class LockStep(RuleBasedStateMachine):
    """`answer` and `observed` are the kernel's. `step` and `state` are the model's."""

    pair = authority.PAIR
    rule_id: str  # The run fails unless it reaches this rule's hard case.
    setup: dict  # As in a scenario.
    hard_cases = 0

    def __init__(self):
        super().__init__()
        spec = self.pair.spec
        scope = spec.staging.scope_of(spec.staging.setup_type(**self.setup, store="memory"))
        self.model, self.kernel = Machine(spec, scope), self.pair.fuzz_adapter(scope)
        self.state, self.observed = self.model.initial(), self.kernel.observe()
        self.step = self.answer = None

    def do(self, action):
        """Returns whether the action was possible."""
        if self.model.objection(self.state, action):
            return False
        self.step, self.answer = self.model.step(self.state, action), self.kernel.apply(action)
        self.state, self.observed = self.step.after, self.kernel.observe()
        rule = self.pair.spec.book.rules[self.rule_id]
        type(self).hard_cases += bool(rule.speaks_of(type(action)) and rule.witness(self.step))
        return True

    @invariant()
    def the_kernel_keeps_step_with_the_model(self):
        assert self.observed == self.pair.spec.observable(self.state)
        assert self.answer == (self.step and self.step.answer)

    def teardown(self):
        self.kernel.close()

    @classmethod
    def check(cls, **options):
        cls.hard_cases = 0
        quick = {"max_examples": 50, "stateful_step_count": 40, "deadline": None, "database": None}
        chosen = settings(**quick | options, suppress_health_check=list(HealthCheck))
        run_state_machine_as_test(seed(0)(cls), settings=chosen)
        assert cls.hard_cases, f"it never came about that {cls.pair.spec.book.rules[cls.rule_id].hard_case}"


def next_step(state, writer, operation, report):
    """In turn: ask for a permit, present it, run the effect, and record what it reports."""
    permit, attempt = state.writers[writer]
    if attempt:
        return Record(writer) if attempt.reports else Execute(writer, (report,))
    return Run(writer) if permit and permit.standing == "fresh" else Issue(writer, operation)


def new_work(state, node, effect):
    """An operation that runs the effect on that node."""
    return Operation("start" if state.subject.nodes[node].phase == "pending" else "perform", node, (effect,))
