"""The rules of workflows and their children."""

from onceward.model.driver import actions as a
from onceward.model.driver.rules.book import BOOK, Step
from onceward.model.driver.state import Focus


@BOOK.rule(
    "a ready node waits for a slot, and then gets it",
    lambda step: (
        (spawn := step.published("spawn_tasks"))
        and isinstance(step.action, a.ChildDone)
        and not step.action.request
        and not step.now.node(spawn.nodes[0]).needs
    ),
    on=a.INPUTS,
)
def nodes_launch_once(step: Step) -> bool:
    """TASK-1: A node launches once, after all that it needs has completed, and within the quotas.

    A child is an agent with effects of its own: a second launch would repeat them all.
    """
    was, now, spawn = step.was, step.now, step.published("spawn_tasks")
    if spawn is None:
        return not step.committed or now.launches == was.launches
    done, live = set(now.nodes_that_are("completed")), now.nodes_that_are("live")
    used = {*range(was.first_node), *was.nodes_that_are("live", "completed", "failed", "skipped")}
    for number in spawn.nodes:
        if number in used or number not in live or not done >= set(now.node(number).needs):
            return False
    is_counted = now.launches == was.launches + len(spawn.nodes)
    return is_counted and len(live) <= now.config.max_live and now.launches <= now.config.max_launches


@BOOK.rule(
    "a child reports twice",
    lambda step: (
        isinstance(step.action, a.ChildDone) and step.action.node in step.was.nodes_that_are("completed")
    ),
    on=(a.ChildDone,),
)
def only_live_children_report(step: Step) -> bool:
    """TASK-2: Only a live attempt can complete, and then it is live no more.

    A report releases dependants and carries requests. A stale or invented one must do neither.
    """
    assert isinstance(step.action, a.ChildDone)
    node = step.action.node
    was_live = node in step.was.nodes_that_are("live") and step.action.attempt == 1
    return not step.committed or (was_live and node not in step.now.nodes_that_are("live", "waiting"))


@BOOK.rule(
    "a second nested workflow starts",
    lambda step: step.published("spawn_tasks") and not step.was.nodes and step.was.first_node,
    on=a.INPUTS,
)
def focus_follows_the_workflow(step: Step) -> bool:
    """FOCUS-2: The focus is on the live workflow if there is one, and never more than one level deep.

    A workflow started during another merges into it, so there is never a stack to unwind.
    """
    was, now = step.was, step.now
    if not step.committed or now.phase != "running":
        return was.focus in (None, now.focus)
    if not now.nodes:
        return now.focus == Focus("agent")
    return now.focus == (was.focus if was.nodes else Focus("workflow", was.steps, now.root == "agent"))


@BOOK.rule(
    "a workflow root gets the answer to a child's memory query",
    lambda step: (
        step.now.root == "workflow"
        and step.now.phase == "running"
        and step.was.awaited("query_memory")
        and not step.now.awaited("query_memory")
    ),
)
def a_workflow_root_has_no_agent(step: Step) -> bool:
    """ROOT-3: A workflow root never calls the provider.

    Nobody gave it a prompt or a goal of its own, and a reply could end it with an agent's terminal.
    """
    return step.now.root != "workflow" or not step.published("call_provider")
