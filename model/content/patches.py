"""Changing the policy of a running operation."""

from onceward.model.content import actions as a
from onceward.model.content.state import BOOK, Answer, Run, Step, refusal

QUOTAS = ("max_concurrent_subagents", "max_total_subagents", "max_workflow_nodes")


def patch(run: Run, change: a.Patch) -> Run | Answer:
    """The settings must be sound afterwards, and the tail's bounds are fixed (PATCH-1)."""
    if change.stale:
        return refusal("invalid_config", "expected_revision", run.revision)
    if change.limit == "tail_bounds":
        return refusal("invalid_config", change.limit)
    old = getattr(run.settings, change.limit)
    if change.limit in QUOTAS and old is not None and change.value > old:
        return refusal("invalid_config", change.limit)
    new = run.settings._replace(**{change.limit: change.policy if change.limit == "policy" else change.value})  # type: ignore[arg-type]
    slots, total = new.max_concurrent_subagents, new.max_total_subagents
    attempts = max(new.provider_recovery_attempts, new.output_recovery_attempts)
    if new.queue_max == 0 or attempts > 16 or (total is not None and (slots or 0) > total):
        return refusal("invalid_config", change.limit)
    return run._replace(settings=new, revision=run.revision + 1)


@BOOK.rule(
    "a patch would widen a quota",
    lambda step: step.answer.code and step.action.limit in QUOTAS and not step.action.stale,
    on=(a.Patch,),
    answers_for=("settings", "revision", "invalid_config"),
)
def a_patch_changes_one_thing(step: Step) -> bool:
    """PATCH-1: A patch of the current revision changes what it names and no more, and never widens a quota.

    Two operators must not undo each other unawares, and whoever set a quota counts on it.
    """
    was, now = step.before.settings._asdict(), step.after.settings._asdict()
    changed = {name for name in was if was[name] != now[name]}
    widened = any(was[name] is not None and now[name] > was[name] for name in QUOTAS)
    return changed <= (set() if step.action.stale else {step.action.limit}) and not widened
