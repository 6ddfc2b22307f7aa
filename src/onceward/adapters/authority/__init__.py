"""The authority runtime's model and kernel, paired."""

from typing import get_args

from onceward.adapters.authority import (
    blame,
    formatting,
    fuzzing,
    lifecycles,
    observation,
    progress,
    scopes,
    shortcuts,
    staging,
)
from onceward.adapters.authority.forked import Forked
from onceward.adapters.authority.live import Live
from onceward.adapters.authority.writers import WRITERS
from onceward.model import authority as model
from onceward.model.authority.actions import FaultAction, Look
from onceward.spec import Spec
from onceward.spec.target import Pair

SPEC = Spec(
    name="authority",
    book=blame.BOOK,
    initial=shortcuts.initial,
    enabled=shortcuts.enabled,
    step=shortcuts.step,
    uncached_step=model.step,
    writers=WRITERS,
    step_type=model.Step,
    observable=observation.observable,
    with_observed=observation.with_observed,
    scopes=scopes.SCOPES,
    deep_scopes=scopes.DEEP_SCOPES,
    fuzz_scopes=fuzzing.FUZZ_SCOPES,
    describe=formatting.describe,
    coverage=fuzzing.COVERAGE,
    situations=fuzzing.situations,
    projection=shortcuts.projection,
    progress=progress.PROGRESS,
    staging=staging.STAGING,
    fault_actions=(*get_args(FaultAction), Look),
    shown=formatting.stored,
    trusts_equality=True,
    lifecycles=lifecycles.LIFECYCLES,
)
PAIR = Pair(SPEC, Forked, Live, called="kernel")
