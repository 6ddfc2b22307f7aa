"""The operation driver's model and kernel, paired."""

from onceward.checker.driver import fuzzing, lifecycles, progress, scopes, sides, staging, wording
from onceward.checker.driver.live import on_sqlite
from onceward.checker.layer import Layer
from onceward.model import driver as model

LAYER = Layer(
    name="driver",
    book=model.BOOK,
    initial=model.initial,
    actions=model.enabled,
    step=model.step,
    action_types=model.ACTIONS,
    scopes=scopes.SCOPES,
    deep_scopes=scopes.DEEP_SCOPES,
    fuzz_scopes=fuzzing.FUZZ_SCOPES,
    forkable=sides.forkable,
    live=on_sqlite,
    describe=wording.describe,
    contract_modules=("onceward.contracts.driver",),
    coverage=fuzzing.COVERAGE,
    progress=progress.PROGRESS,
    staging=staging.STAGING,
    stored=wording.stored,
    lifecycles=lifecycles.LIFECYCLES,
    optional_actions=fuzzing.UPSETS,
)
