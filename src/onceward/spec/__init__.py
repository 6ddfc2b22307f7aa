"""Holds any implementation against any model, step by step. docs/your-own-spec.md is the guide."""

from typing import TYPE_CHECKING

from onceward.spec.declarations import Adapter, Lifecycle, Progress, Spec, Staging, Step, Writers
from onceward.spec.rules import Broken, Fair, Rule, RuleBook

if TYPE_CHECKING:
    from onceward.spec.api import assert_holds, check, explore, find, fuzz, why
    from onceward.spec.finding import Finding
    from onceward.spec.outcomes import Violation
    from onceward.spec.pipe import Program
    from onceward.spec.refusals import Reason
    from onceward.spec.report import Report
else:
    # Loaded on first use, so that a model needs only the declarations.
    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'onceward.spec' has no attribute {name!r}")
        from onceward.spec import api, outcomes, pipe

        return next(getattr(it, name) for it in (api, outcomes, pipe) if hasattr(it, name))


__all__ = [
    "Adapter",
    "Broken",
    "Fair",
    "Finding",
    "Lifecycle",
    "Program",
    "Progress",
    "Reason",
    "Report",
    "Rule",
    "RuleBook",
    "Spec",
    "Staging",
    "Step",
    "Violation",
    "Writers",
    "assert_holds",
    "check",
    "explore",
    "find",
    "fuzz",
    "why",
]
