"""Host tool calls: which go out, and how their results and stored bodies come back."""

import re
from collections.abc import Collection
from fnmatch import fnmatchcase

from attrs import evolve

from onceward.model.content import actions as a
from onceward.model.content.context import fail_calls, observe, publish, say, tell
from onceward.model.content.prompt import call_provider
from onceward.model.content.requests import on_the_wire
from onceward.model.content.signals import enter_queued
from onceward.model.content.state import BOOK, Answer, Handle, Run, Shape, Step, Turn, Words, naming, refusal


def verdict(policy: a.Policy, tool: str) -> str:
    """Enforces CALL-1."""
    matching = [rule.action for rule in policy.rules if fnmatchcase(tool, rule.tool_pattern)]
    return "deny" if tool in policy.vetoed_tools else [*matching, policy.default_action][0]


def denial(run: Run, call: a.Call, earlier: list[a.Call], offered: Collection[str]) -> str | None:
    if run.settings.deny_repeats and len(run.batches) >= run.settings.deny_repeats:
        return "repeated"
    if call.call_id in [it.call_id for it in earlier]:
        return "id"
    if call.name not in offered:
        return "offered"
    return "policy" if verdict(run.settings.policy, call.name) == "deny" else None


def screen(run: Run, calls: list[a.Call], offered: Collection[str]) -> Run:
    """Enforces CALL-1."""
    batch = tuple(evolve(call, call_id="") for call in calls)
    run = run._replace(batches=(*run.batches, batch) if batch in run.batches else (batch,))
    passed = []
    for place, call in enumerate(calls):
        if cause := denial(run, call, calls[:place], offered):
            run = observe(run, "call_denied", call.call_id, cause)
            run = fail_calls(run, [on_the_wire(call)], naming(cause))
        else:
            passed.append(on_the_wire(call))
    asked = tuple(
        Shape(call_id=it.call_id, tool_name=it.name, arguments=it.arguments, reason=naming())
        for it in passed
        if verdict(run.settings.policy, it.name) == "ask_user"
    )
    if asked:
        return publish(run._replace(held=tuple(passed)), "request_approval", requests=asked)
    return execute(run, passed)


def release(run: Run, effect: Shape, approved: Collection[str]) -> Run:
    refused = [it.call_id for it in effect.requests if it.tool_name not in approved]
    denied = [call for call in run.held if call.call_id in refused]
    rest = [call for call in run.held if call not in denied]
    return execute(fail_calls(run._replace(held=()), denied, naming("approved")), rest)


def execute(run: Run, calls: list[Shape]) -> Run:
    return publish(run, "execute_tools", calls=tuple(calls)) if calls else settle(run)


def settle(run: Run) -> Run:
    return call_provider(enter_queued(run._replace(turns=run.turns + 1)))


@BOOK.rule(
    "the first rule that matches overrules a later one",
    lambda step: any(
        len(
            {it.action for it in step.before.settings.policy.rules if fnmatchcase(call.name, it.tool_pattern)}
        )
        > 1
        for call in step.action.calls
    ),
    on=(a.Reply,),
    answers_for=("calls", "requests", "arguments"),
)
def the_first_pattern_decides(step: Step) -> bool:
    """CALL-1: A call goes out unaltered, as a veto, else the first matching pattern, else the default says.

    What was approved or allowed must be what runs.
    """
    policy, made = step.before.settings.policy, [it for turn in step.after.history for it in turn.tool_calls]

    def ruling(tool: str) -> str:
        rules = [it for it in policy.rules if re.fullmatch(it.tool_pattern.replace("*", ".*"), tool)]
        return "deny" if tool in policy.vetoed_tools else rules[0].action if rules else policy.default_action

    batch, approval = step.published("execute_tools"), step.published("request_approval")
    if approval:
        return all(ruling(it.tool_name) == "ask_user" for it in approval.requests)
    return not batch or all(call in made and ruling(call.name) == "allow" for call in batch.calls)


def misfit(run: Run, result: a.Result, call_id: str) -> Answer | None:
    """Sizes are in UTF-8 bytes (BODY-1)."""
    large = len(result.text.encode()) >= run.settings.inline_bytes
    if result.preview is None:
        return refusal("resource_limit_exceeded", call_id, run.settings.inline_bytes) if large else None
    if result.digest is not None:
        return refusal("malformed_envelope", call_id, "digest")
    if not large:
        return refusal("malformed_envelope", call_id, "original_size")
    if len(result.preview.encode()) > run.settings.preview_bytes:
        return refusal("resource_limit_exceeded", call_id, "preview")
    return None


def answered(effect: Shape, results: a.Results) -> list[tuple[str, a.Result]]:
    """A result too many answers the first call again."""
    return list(zip([call.call_id for call in effect.calls * 2], results.results, strict=False))


def take_results(run: Run, effect: Shape, results: a.Results) -> Run | Answer:
    """Enforces BODY-1, PROMPT-1."""
    for place, (call_id, it) in enumerate(answered(effect, results)):
        if problem := misfit(run, it, call_id):
            return problem
        if place == len(effect.calls):
            return refusal("unexpected_effect_outcome", call_id)
        if it.preview is None:
            run = run._replace(tokens=run.tokens + (it.tokens or 0))
            run = say(run, Turn("tool", it.text, it.tokens, call_id, is_error=it.is_error))
        else:
            others = [handle for handle in run.handles if handle.handle_id != call_id]
            run = run._replace(handles=(*others, Handle(call_id, f"blob of {call_id}", it.text)))
            preview = naming(it.preview, len(it.text.encode()), call_id)
            run = say(run, Turn("tool", preview, None, call_id, is_error=it.is_error))
    return settle(fail_calls(run, effect.calls[len(results.results) :], naming()))


@BOOK.rule(
    "a result is short in characters and too long in bytes",
    lambda step: (
        step.answer.code
        and any(
            len(it.text) < step.before.settings.inline_bytes <= len(it.text.encode())
            for it in step.action.results
        )
    ),
    on=(a.Results,),
    answers_for=("resource_limit_exceeded", "malformed_envelope"),
)
def large_bodies_stay_outside(step: Step) -> bool:
    """BODY-1: A result is inline below the threshold. From there on, the context gets only a bounded preview.

    One result could otherwise fill the prompt, and every record and checkpoint after it.
    """
    settings = step.before.settings
    return bool(step.answer.code) or all(
        (len(it.text.encode()) < settings.inline_bytes) == (it.preview is None)
        and len((it.preview or "").encode()) <= settings.preview_bytes
        for it in step.action.results
    )


def take_receipt(run: Run, effect: Shape) -> Run:
    """Enforces BODY-2."""
    first = next((it.content for it in effect.payload.turns if isinstance(it.content, str)), "")
    handle = Handle(effect.handle_id, f"blob of {effect.handle_id}", first)
    return tell(run._replace(handles=(*run.handles, handle)), naming(effect.handle_id))


def take_body(run: Run, effect: Shape) -> Run:
    """Enforces BODY-2."""
    (handle,) = (it for it in run.handles if it.handle_id == effect.handle_id)
    run = run._replace(handles=tuple(it for it in run.handles if it != handle))
    return tell(run, Words(naming(handle.handle_id, handle.holds).words, opens_a_unit=True))


@BOOK.rule(
    "an archive is read back",
    lambda step: (
        isinstance(step.action, a.Loaded)
        and not step.answer.code
        and "page-out" in step.before.awaited("load_payload").handle_id
    ),
    on=(a.Archived, a.Loaded),
    answers_for=("handles", "unexpected_effect_outcome"),
)
def a_body_comes_back_whole(step: Step) -> bool:
    """BODY-2: A stored body is known by its handle, digest and size. Once read back, it is in the context.

    The agent must be told of a handle to use it, and be shown the very text that it stood for.
    """
    if step.answer.code or step.action.wrong:
        return bool(step.answer.code) == bool(step.action.wrong)
    was, now = step.before, step.after
    handle_id = was.awaited(a.kind_answered(step.action)).handle_id
    told = [
        it.content for it in now.history + now.inbox if isinstance(it.content, Words) and it.role == "user"
    ]
    outside = handle_id in [it.handle_id for it in now.handles]
    return outside == isinstance(step.action, a.Archived) and any(handle_id in it.words for it in told)
