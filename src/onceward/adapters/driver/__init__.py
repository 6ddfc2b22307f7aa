"""The operation driver's model and kernel, paired."""

from onceward.adapters.driver import (
    blame,
    formatting,
    fuzzing,
    lifecycles,
    observe,
    progress,
    scopes,
    staging,
)
from onceward.adapters.driver.adapter import in_memory
from onceward.adapters.driver.live import on_its_own_store
from onceward.model import driver as model
from onceward.spec import Spec
from onceward.spec.target import Pair

SPEC = Spec(
    name="driver",
    book=blame.BOOK,
    initial=model.initial,
    enabled=model.enabled,
    step=model.step,
    step_type=model.Step,
    observable=observe.observable,
    with_observed=observe.with_observed,
    scopes=scopes.SCOPES,
    deep_scopes=scopes.DEEP_SCOPES,
    fuzz_scopes=fuzzing.FUZZ_SCOPES,
    describe=formatting.describe,
    coverage=fuzzing.COVERAGE,
    situations=fuzzing.situations,
    progress=progress.PROGRESS,
    staging=staging.STAGING,
    shown=formatting.stored,
    trusts_equality=True,
    lifecycles=lifecycles.LIFECYCLES,
    fault_actions=fuzzing.FAULT_ACTIONS,
)
PAIR = Pair(SPEC, in_memory, on_its_own_store, called="kernel")
