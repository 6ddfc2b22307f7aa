"""The known ways in which DeepStrike's answer differs from ours. docs/deepstrike.md lists each by its name.

A test of each says both what led up to the input and how the two answers differ.
"""

from dataclasses import dataclass

from driver.wire_support import project
from onceward.kernel.driver import OperationState

AWAITED = {"execute_tools", "request_approval", "query_memory", "load_payload"}


@dataclass
class Difference:
    input: dict
    ours: dict
    theirs: dict
    before: OperationState
    committed: list[tuple[dict, dict]]  # Each earlier input, with our line for it.

    @property
    def pending(self) -> set[str]:
        """The kinds that stay pending, whatever this input does."""
        resolved = self.input.get("effect_id")
        return {p.effect.kind for p in self.before.head.pending if p.effect_id != resolved}

    @property
    def resolves(self) -> str | None:
        published = self.before.head.pending_effect(self.input.get("effect_id", ""))
        return published and published.effect.kind

    @property
    def they_call_provider(self) -> bool:
        """They publish a provider call that we do not, or refuse the input for trying to."""
        if self.ours["status"] != "committed" or "call_provider" in kinds(self.ours):
            return False
        return "call_provider" in kinds(self.theirs) or says(self.theirs, "a call_provider effect is already")

    def workflow_ids(self) -> set[str]:
        steps = [line["planned_step"] for _, line in self.committed]
        return {step["focus"]["workflow_id"] for step in steps if "workflow_id" in step.get("focus", {})}

    def calls(self) -> list[dict]:
        return result_of(self.input).get("outcome", {}).get("message", {}).get("tool_calls", [])

    def starts_workflow(self) -> bool:
        return any(call["name"] == "start_workflow" for call in self.calls())


def kinds(line: dict) -> list[str]:
    return [kind for _, kind in project(line).get("effects", [])]


def says(line: dict, words: str) -> bool:
    return words in line.get("fault", {}).get("message", "")


def result_of(payload: dict) -> dict:
    return payload.get("outcome", {}).get("result", {})


def workflow_root_calls_provider(d: Difference) -> bool:
    resumes = d.resolves in ("preempt_tasks", "query_memory")
    return d.before.head.root_kind == "workflow" and resumes and d.they_call_provider


def second_workflow(d: Difference) -> bool:
    """Their task ids restart, so from a second start on the two task tables differ."""
    earlier = d.workflow_ids()
    if d.starts_workflow() and earlier and d.before.progress.workflow_id is None:
        return d.ours["status"] == "committed" or says(d.ours, "two spawn_tasks effects")
    names_task = "task_id" in d.input.get("event", {}) or "target" in d.input.get("event", {}).get(
        "signal", {}
    )
    return len(earlier) > 1 and (
        names_task or d.resolves in ("spawn_tasks", "preempt_tasks") or d.starts_workflow()
    )


def critical_signal(d: Difference) -> bool:
    critical = d.input.get("event", {}).get("signal", {}).get("urgency") == "critical"
    return critical and not d.before.tasks.live and d.they_call_provider


def one_call_when_all_are_in(d: Difference) -> bool:
    if d.ours["status"] != "committed":
        return False
    waits = AWAITED & {*d.pending, *kinds(d.ours)} or d.before.progress.awaiting_archive
    if d.resolves in ("query_memory", "load_payload") and not kinds(d.ours):
        # With a batch outstanding, they try to publish it again.
        repeats = kinds(d.theirs) == ["execute_tools"] or says(d.theirs, "a execute_tools effect is already")
        return bool((waits or "call_provider" in d.pending) and (d.they_call_provider or repeats))
    return bool(waits) and d.they_call_provider


def last_childs_request(d: Difference) -> bool:
    return bool(project(d.ours).get("terminal")) and says(d.theirs, "a completion that terminates")


def unmatched_result(d: Difference) -> bool:
    unmatched = says(d.ours, "is not an unanswered call") or says(d.ours, "the verdict is for phase")
    return unmatched and d.theirs["status"] == "committed"


def policy_patch(d: Difference) -> bool:
    patches = [
        payload["command"]["patch"] for payload, _ in d.committed if "patch" in payload.get("command", {})
    ]
    queued = any(p.get("event", {}).get("signal", {}).get("urgency") == "normal" for p, _ in d.committed)
    goes_on = kinds(d.ours) == ["call_provider"] and bool(project(d.theirs).get("terminal"))
    return any("kind" in patch for patch in patches) and queued and goes_on


def declared_later(d: Difference) -> bool:
    return d.ours["status"] == "committed" and says(d.theirs, "cycle detected")


def signal_queued_twice(d: Difference) -> bool:
    return d.ours["status"] != "committed" and says(d.theirs, "duplicate queued signal id")


def workflow_beside_approval(d: Difference) -> bool:
    """Asking for the approval makes them forget the children."""
    asked = False
    for _, line in d.committed:
        on_controller = "workflow_id" in line["planned_step"].get("focus", {})
        asked = on_controller and (asked or "request_approval" in kinds(line))
    return asked and (d.resolves == "spawn_tasks" or "task_id" in d.input.get("event", {}))


def late_report(d: Difference) -> bool:
    over = d.before.progress.workflow_id is None
    return over and d.resolves in ("spawn_tasks", "preempt_tasks") and d.they_call_provider


def merge_without_launch(d: Difference) -> bool:
    adds = any(call["name"] in ("start_workflow", "submit_workflow_nodes") for call in d.calls())
    merges = adds and d.before.progress.workflow_id is not None
    return (
        merges
        and kinds(d.ours) == ["call_provider"]
        and d.theirs["status"] == "committed"
        and not kinds(d.theirs)
    )


def archive_is_readable(d: Difference) -> bool:
    archived = any(":page-out:" in handle for handle in d.before.handles)
    return archived and d.ours["status"] == "committed" and says(d.theirs, 'no tool named "read_result"')


def unanswered_call(d: Difference) -> bool:
    """They leave it unanswered, and then keep more of the history than we do."""
    omitted = any("no result for this call" in entry.turn.content for entry in d.before.history)
    forced = d.input.get("command", {}).get("kind") == "force_compact"
    overflows = result_of(d.input).get("outcome", {}).get("kind") == "context_overflow"
    return omitted and (forced or overflows) and d.ours["status"] == d.theirs["status"] == "committed"


KNOWN = [
    workflow_root_calls_provider,
    second_workflow,
    critical_signal,
    signal_queued_twice,
    workflow_beside_approval,
    one_call_when_all_are_in,
    last_childs_request,
    unmatched_result,
    policy_patch,
    declared_later,
    late_report,
    merge_without_launch,
    archive_is_readable,
    unanswered_call,
]


def explain(difference: Difference) -> str | None:
    return next((known.__name__ for known in KNOWN if known(difference)), None)
