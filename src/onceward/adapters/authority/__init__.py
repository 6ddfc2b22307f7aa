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
from onceward.adapters.authority.symmetry import Symmetry
from onceward.model import authority as model
from onceward.model.authority.actions import FaultAction, Look
from onceward.spec import Spec, Writers
from onceward.spec.target import Pair

WRITERS = Writers(
    scopes.with_writers,
    scopes=tuple(it.name for it in scopes.HEADLINE_RACES),
    rules=("CAS-1", "PERMIT-1", "JOURNAL-1", "CARRY-1"),
    symmetry=Symmetry,
    told_apart_by=(*scopes.WRITER_NAMES, "serial"),
)
SPEC = Spec(
    name="authority",
    book=blame.BOOK,
    initial=model.initial,
    enabled=model.enabled,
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
    projection=shortcuts.Projection,
    progress=progress.PROGRESS,
    staging=staging.STAGING,
    fault_actions=(*get_args(FaultAction), Look),
    shown=formatting.stored,
    trusts_equality=True,
    lifecycles=lifecycles.LIFECYCLES,
)
PAIR = Pair(SPEC, Forked, Live, called="kernel")
