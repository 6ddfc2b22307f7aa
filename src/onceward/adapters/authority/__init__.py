"""The authority runtime's model and kernel, paired."""

from functools import partial
from typing import get_args

from onceward.adapters import sides as old
from onceward.adapters.authority import fuzzing, lifecycles, progress, scopes, staging, wording
from onceward.adapters.authority.close_up import CloseUp
from onceward.adapters.authority.forked import Forked
from onceward.adapters.authority.live import on_disk
from onceward.model import authority as model
from onceward.model.authority.actions import Look, Upset
from onceward.model.authority.step import Step
from onceward.spec import Spec
from onceward.spec.target import Pair

SPEC = Spec(
    name="authority",
    book=model.BOOK,
    initial=model.initial,
    enabled=model.enabled,
    step=old.pair_of(model.take),
    step_type=lambda b, a, ans, after, scope: Step.of(b, a, ans, after),
    scopes=scopes.SCOPES,
    deep_scopes=scopes.DEEP_SCOPES,
    fuzz_scopes=fuzzing.FUZZ_SCOPES,
    describe=wording.describe,
    coverage=fuzzing.COVERAGE,
    projection=CloseUp.of_step,
    progress=progress.PROGRESS,
    staging=staging.STAGING,
    fault_actions=(*get_args(Upset), Look),
    shown=wording.stored,
    lifecycles=lifecycles.LIFECYCLES,
)
PAIR = Pair(SPEC, partial(old.Forked, SPEC, Forked.start), partial(old.Live, SPEC, on_disk), called="kernel")
