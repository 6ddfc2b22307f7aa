"""The provider call: what it shows, and which tools it offers."""

from attrs import fields_dict

from onceward.model.content import actions as a
from onceward.model.content.compaction import relieve
from onceward.model.content.context import publish, say, stated
from onceward.model.content.state import (
    BOOK,
    NEXT_LINE,
    Json,
    Paragraphs,
    Run,
    Shape,
    Step,
    Takes,
    Tool,
    Turn,
    Words,
    naming,
)

WORK = ("execute_tools", "request_approval", "query_memory", "load_payload", "evaluate_milestone")
PARAMETERS = {
    "start_workflow": Takes(("name", "nodes")),
    "submit_workflow_nodes": Takes(("name", "nodes")),
    "skill": Takes(("name", "lease_turns")),
    "update_plan": Takes(fields_dict(a.Notes)),
    "memory": Takes(("query", "kinds", "top_k")),
    "read_result": Takes(("call_id",)),
}


def call_provider(run: Run) -> Run:
    """Show everything that has come in, after making room for it, unless some work is still out."""
    if run.root != "agent" or run.retrying or run.awaited(*WORK):
        return run
    relieved = relieve(say(run._replace(inbox=()), *run.inbox))
    return relieved._replace(retrying=True) if relieved.pending != run.pending else prompt(relieved)


def prompt(run: Run) -> Run:
    """Enforces PROMPT-1, PROMPT-2, OFFER-1."""
    budgets = {
        "max_turns": run.settings.max_turns - run.turns,
        "token_budget": run.settings.max_tokens - run.tokens,
    }
    closing = next((reason for reason, left in budgets.items() if left <= 0), None)
    skills = tuple(it for it in run.skills if it.until_turn is None or it.until_turn > run.turns)
    run = run._replace(closing=run.closing or closing, skills=skills, signal_unseen=False)
    system = Paragraphs(fact.text for pinned in (True, False) for fact in run.facts if fact.pinned == pinned)
    context = Shape(system=system, turns=run.history, state_turn=Turn("user", task_state(run)))
    return publish(run, "call_provider", context=context, tools=() if run.closing else offer(run))


def task_state(run: Run) -> Words:
    """Enforces PROMPT-3."""
    lines: list[tuple[object, ...]] = [(run.task.goal,), *((it,) for it in run.task.criteria)]
    lines += [(name, Json.of(value)) for name, value in stated(run.notes).items()]
    lines += [(skill.name,) for skill in run.skills]
    lines += [(run.closing,)] if run.closing else []
    return naming(*(word for line in lines for word in (*line, NEXT_LINE)))


def offer(run: Run) -> tuple[Tool, ...]:
    """Catalog tools in its order, then the kernel's own that have something to do (OFFER-1, OFFER-2)."""
    settings, active = run.settings, [it.name for it in run.skills]
    useful = {
        "skill": settings.skills,
        "memory": settings.memory_tool,
        "update_plan": settings.plan_tool,
        "read_result": run.handles,
    }
    grants = [skill.allowed_tools for skill in settings.skills if skill.name in active]
    granted = [] if () in grants else [name for grant in grants for name in grant]
    exposed = (*useful, *settings.core, *run.spec.exposure_baseline, *granted)
    tools = {tool.name: tool for tool in settings.catalog if tool.name in exposed}
    own = [Tool(name) for name in useful if useful[name] and name not in tools]
    return tuple(described(run, tool) for tool in (*tools.values(), *own))


def described(run: Run, tool: Tool) -> Tool:
    """The kernel fills in what the catalog leaves out about its own tools (OFFER-2)."""
    if tool.name not in PARAMETERS:
        return tool
    skills = run.settings.skills if tool.name == "skill" else ()
    about = naming(*(word for skill in skills for word in (skill.name, skill.description)))
    parameters = PARAMETERS[tool.name] if tool.parameters == "null" else tool.parameters
    return Tool(tool.name, tool.description or about, parameters)


@BOOK.rule(
    "a note that came in during a batch is shown after its results",
    lambda step: step.before.inbox and isinstance(step.action, a.Results) and step.published("call_provider"),
    answers_for=("turns", "content", "role", "inbox", "tool_call_id", "tool_calls", "is_error"),
)
def what_went_in_is_shown(step: Step) -> bool:
    """PROMPT-1: A prompt shows every message as it was sent and in order, and leaves no note waiting.

    The provider keeps nothing between calls. What is not in the prompt did not happen.
    """
    call, action, was = step.published("call_provider"), step.action, step.before
    if call is None or step.observed("context_compacted"):
        return True
    sent = [turn.content for turn in was.history]
    if isinstance(action, a.Start):
        sent += [*(it.content for it in action.messages), step.after.task.goal]
    if isinstance(action, a.Reply):
        sent.append(action.content)
    if isinstance(action, a.Results):
        sent += [it.text for it in action.results if it.preview is None]
    shown = (turn.content for turn in call.context.turns)
    return all(text in shown for text in (*sent, *(it.content for it in was.inbox))) and not step.after.inbox


@BOOK.rule(
    "a pinned fact goes ahead of an older one",
    lambda step: (
        step.published("call_provider") and [it.pinned for it in step.after.facts][-2:] == [False, True]
    ),
    answers_for=("system", "facts"),
)
def facts_stand(step: Step) -> bool:
    """PROMPT-2: The system text is the standing facts, one for each key: pinned ones first, then by age.

    A fact that was replaced or removed would mislead, and a stable order keeps a provider's cache warm.
    """
    call, facts = step.published("call_provider"), step.after.facts
    keys = [fact.key for fact in facts if fact.key]
    ordered = tuple(fact.text for fact in sorted(facts, key=lambda fact: not fact.pinned))
    return len(set(keys)) == len(keys) and (call is None or call.context.system == ordered)


@BOOK.rule(
    "an update leaves an earlier note standing",
    lambda step: (
        isinstance(step.action, a.Annotate) and stated(step.before.notes).keys() - stated(step.action.notes)
    ),
    answers_for=("state_turn", "notes"),
)
def the_task_is_restated(step: Step) -> bool:
    """PROMPT-3: Every prompt restates the goal, the criteria, each note's latest value and the active skills.

    The history may be compacted away. This is what is left to steer by.
    """
    call, now = step.published("call_provider"), step.after
    if call is None:
        return stated(step.before.notes).keys() <= stated(now.notes).keys()
    owed = {now.task.goal, *now.task.criteria, *stated(now.notes), *(skill.name for skill in now.skills)}
    return owed <= set(call.context.state_turn.content.words)


@BOOK.rule(
    "a lease runs out",
    lambda step: step.published("call_provider") and len(step.after.skills) < len(step.before.skills),
    answers_for=("tools", "name", "skills"),
)
def only_exposed_tools_are_offered(step: Step) -> bool:
    """OFFER-1: A host tool is offered only if it is core, in the baseline, or granted by an unexpired skill.

    Being in the catalog is not enough: the offer is what the gate lets through.
    """
    call, now = step.published("call_provider"), step.after
    if call is None:
        return True
    leased = [it.name for it in now.skills if it.until_turn is None or now.turns < it.until_turn]
    granted = [name for skill in now.settings.skills if skill.name in leased for name in skill.allowed_tools]
    exposed = {*PARAMETERS, *now.settings.core, *now.spec.exposure_baseline, *granted}
    return {tool.name for tool in call.tools} <= exposed


@BOOK.rule(
    "the catalog describes one of the kernel's tools",
    lambda step: (
        (call := step.published("call_provider"))
        and any(it.name in PARAMETERS and isinstance(it.description, str) for it in call.tools)
    ),
    answers_for=("description", "parameters"),
)
def tools_are_described(step: Step) -> bool:
    """OFFER-2: A tool is offered once, in the catalog's words. The kernel's own always say what they take.

    A model can call only what it has been told how to call.
    """
    call, catalog = step.published("call_provider"), step.after.settings.catalog
    offered = {tool.name: tool for tool in call.tools} if call else {}
    listed = [(it.description, offered[it.name].description) for it in catalog if it.name in offered]
    own = [tool for tool in offered.values() if tool.name in PARAMETERS]
    return (
        (call is None or len(offered) == len(call.tools))
        and all(given in ("", shown) for given, shown in listed)
        and all(tool.description and tool.parameters != "null" for tool in own)
    )
