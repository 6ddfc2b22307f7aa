"""The answers that each rule decides. A report names it if only one of model and kernel gives one."""

from attrs import evolve

from onceward.model import driver as model
from onceward.spec import RuleBook

ANSWERS_FOR = {
    "END-2": ("invalid_lifecycle",),
    "GATE-3": ("invalid_authority",),
    "PENDING-1": ("unsupported_effect",),
    "PENDING-2": ("resource_limit_exceeded",),
    "POISON-1": ("transaction_conflict",),
    "REBUILD-1": (
        "checkpoint-unsaved",
        "record_corrupted",
        "checkpoint_corrupted",
        "checkpoint_incompatible",
    ),
    "REBUILD-2": ("checkpoint_required",),
    "RESOLVE-1": ("unexpected_effect_outcome",),
    "ROOT-2": ("invalid_config",),
    "STEP-1": ("malformed_envelope", "operation_mismatch"),
    "STEP-3": ("clock_regression",),
    "STEP-4": ("duplicate_input_conflict", "replayed"),
    "TASK-2": ("invalid_authority",),
}
BOOK = RuleBook(
    {name: evolve(rule, answers_for=ANSWERS_FOR.get(name, ())) for name, rule in model.BOOK.rules.items()}
)
