"""The operation driver's model and kernel, paired."""

from functools import partial

from onceward.adapters import sides as old
from onceward.adapters.driver import fuzzing, lifecycles, progress, scopes, sides, staging, wording
from onceward.adapters.driver.live import on_sqlite
from onceward.model import driver as model
from onceward.model.driver.state import Step
from onceward.spec import Spec
from onceward.spec.target import Pair

SPEC = Spec(
    name="driver",
    book=model.BOOK,
    initial=model.initial,
    enabled=model.enabled,
    step=old.pair_of(model.step),
    step_type=lambda b, a, ans, after, scope: Step(b, a, ans, after),
    scopes=scopes.SCOPES,
    deep_scopes=scopes.DEEP_SCOPES,
    fuzz_scopes=fuzzing.FUZZ_SCOPES,
    describe=wording.describe,
    coverage=fuzzing.COVERAGE,
    progress=progress.PROGRESS,
    staging=staging.STAGING,
    shown=wording.stored,
    lifecycles=lifecycles.LIFECYCLES,
    fault_actions=fuzzing.UPSETS,
)
PAIR = Pair(
    SPEC, partial(old.Forked, SPEC, sides.forkable), partial(old.Live, SPEC, on_sqlite), called="kernel"
)
