"""The rule that a report names when model and kernel part, though no invariant is broken."""

from attrs import evolve

from onceward.model import driver as model
from onceward.spec import RuleBook

# For each rule: refusal codes, fields of the state or the answer, and the adapter's keys of contradictions.
ANSWERS_FOR = {
    "CONTEXT-1": ("history", "calls", "results", "errors"),
    "CONTEXT-2": ("overflows", "retrying", "paged_out"),
    "CONTEXT-3": ("signal_queued", "signal_unseen"),
    "END-2": ("invalid_lifecycle", "terminal", "phase"),
    "END-3": ("milestones_passed", "criteria_checked", "truncations"),
    "FOCUS-1": ("focus",),
    "FOCUS-2": ("on", "since", "nested"),
    "GATE-1": ("tools", "held", "policy", "revision"),
    "GATE-2": ("batch", "repeats"),
    "GATE-3": ("invalid_authority",),
    "PENDING-1": ("unsupported_effect",),
    "PENDING-2": ("resource_limit_exceeded",),
    "POISON-1": ("poisoned", "transaction_conflict"),
    "REBUILD-1": (
        "rebuilt",
        "checkpoint-unsaved",
        "record_corrupted",
        "checkpoint_corrupted",
        "checkpoint_incompatible",
    ),
    "REBUILD-2": ("checkpoint_required", "tail"),
    "RESOLVE-1": ("unexpected_effect_outcome", "pending", "effects"),
    "RESOLVE-2": ("external", "loaded"),
    "ROOT-1": ("root",),
    "ROOT-2": ("invalid_config",),
    "SPEND-1": ("final", "deadline"),
    "SPEND-2": ("turns", "tokens"),
    "STEP-1": ("malformed_envelope", "operation_mismatch", "staged", "refused"),
    "STEP-2": ("steps", "number"),
    "STEP-3": ("clock_regression", "clock"),
    "STEP-4": ("duplicate_input_conflict", "replayed"),
    "STEP-5": ("fed-again",),
    "TASK-1": ("nodes", "needs", "first_node", "launches"),
    "TASK-2": ("invalid_authority",),
}
BOOK = RuleBook(
    {name: evolve(rule, answers_for=ANSWERS_FOR.get(name, ())) for name, rule in model.BOOK.rules.items()}
)
