"""The authority runtime's model and kernel, paired."""

from typing import get_args

from onceward.checker.authority import fuzzing, lifecycles, progress, scopes, staging, wording
from onceward.checker.authority.close_up import CloseUp
from onceward.checker.authority.forked import Forked
from onceward.checker.authority.live import on_disk
from onceward.checker.layer import Layer
from onceward.model import authority as model
from onceward.model.authority.actions import Action, Look, Upset

LAYER = Layer(
    name="authority",
    book=model.BOOK,
    initial=model.initial,
    actions=model.enabled,
    step=model.take,
    action_types=get_args(Action),
    scopes=scopes.SCOPES,
    deep_scopes=scopes.DEEP_SCOPES,
    fuzz_scopes=fuzzing.FUZZ_SCOPES,
    forkable=Forked.start,
    live=on_disk,
    describe=wording.describe,
    contract_modules=("onceward.contracts.authority",),
    coverage=fuzzing.COVERAGE,
    close_up=CloseUp.of_step,
    progress=progress.PROGRESS,
    staging=staging.STAGING,
    optional_actions=(*get_args(Upset), Look),
    stored=wording.stored,
    lifecycles=lifecycles.LIFECYCLES,
)
