"""Which node launches next, what it is given, and what the workflow reports."""

from collections.abc import Collection
from functools import cache

from onceward.model.content import actions as a
from onceward.model.content.context import publish, tell
from onceward.model.content.endings import end
from onceward.model.content.prompt import call_provider
from onceward.model.content.state import BOOK, NEXT_LINE, OPERATION, Child, Json, Run, Shape, Step, naming


@cache
def generations(nodes: tuple[a.Node, ...]) -> list[list[set[str]]]:
    """For each node: those that need it, those that need them, and so on. A cycle is cut short."""
    found = []
    for node in nodes:
        line = [{node.node_id}]
        while line[-1] and len(line) <= len(nodes):
            line.append({it.node_id for it in nodes if not line[-1].isdisjoint(it.depends_on)})
        found.append([generation for generation in line[1:] if generation])
    return found


def unsound(run: Run, nodes: tuple[a.Node, ...]) -> list[str]:
    """The ids that make this batch no graph. It may depend only on itself."""
    ids = [node.node_id for node in nodes]
    taken = [child.node.node_id for child in run.children]
    missing = [[node.node_id, it] for node in nodes for it in node.depends_on if it not in ids]
    return (
        [it for it in ids if it in taken][:1]
        or [it for it in ids if ids.count(it) > 1][:1]
        or next(iter(missing), [])
        or [it for it, below in zip(ids, generations(nodes), strict=True) if it in set().union(*below)]
    )


def add_nodes(run: Run, nodes: tuple[a.Node, ...]) -> Run:
    """Adding to a live workflow counts as a pass."""
    numbers = {node.node_id: number for number, node in enumerate(nodes, run.numbered)}
    added = []
    for node, below in zip(nodes, generations(nodes), strict=True):
        needs = tuple(numbers[it] for it in node.depends_on)
        added.append(Child(numbers[node.node_id], node, needs, 1 + len(below), len(set().union(*below))))
    run = mark(run._replace(children=(*run.children, *added), numbered=run.numbered + len(nodes)), (), "live")
    if run.workflow_id:
        return run._replace(passes=run.passes + 1)
    return run._replace(workflow_id=f"{OPERATION}:workflow:{run.steps}")


def mark(run: Run, numbers: Collection[int], status: str, text: str | None = None) -> Run:
    """Give these nodes a status. Then note which others are ready, and skip those that never will be."""
    children = [it._replace(status=status, text=text) if it.number in numbers else it for it in run.children]  # type: ignore[arg-type]
    done = {it.number for it in children if it.status == "completed"}
    lost = {it.number for it in children if it.status in ("failed", "skipped")}
    doomed = [it.number for it in children if it.status == "waiting" and not lost.isdisjoint(it.needs)]
    children = [
        it._replace(ready_since=run.passes) if it.ready_since is None and done.issuperset(it.needs) else it
        for it in children
    ]
    run = run._replace(children=tuple(children))
    return mark(run, doomed, "skipped") if doomed else run


def score(chain: int, descendants: int, ready_since: int) -> int:
    return 1000 * (1000 * chain + 10 * descendants - ready_since)


def in_launch_order(run: Run) -> list[Child]:
    """Enforces LAUNCH-1."""
    ready = [it for it in run.children if it.status == "waiting" and it.ready_since is not None]
    return sorted(ready, key=lambda it: -score(it.chain, it.descendants, it.ready_since or 0))


def run_pass(run: Run) -> Run:
    """Launch the best of the ready nodes. With no child live, the workflow is over."""
    settings, ready = run.settings, in_launch_order(run)
    slots, quota = settings.max_concurrent_subagents, settings.max_total_subagents
    fitting = ready if slots is None else ready[: max(slots - len(run.live), 0)]
    chosen = fitting if quota is None else fitting[: max(quota - run.launched, 0)]
    if chosen != fitting:
        run = mark(run, [it.number for it in ready[len(chosen) :]], "failed", "max_total_subagents")
    run = run._replace(passes=run.passes + 1, launched=run.launched + len(chosen))
    if chosen:
        budget = Shape(max_total_tokens=str(max(settings.max_tokens - run.tokens, 0)))
        run = publish(run, "spawn_tasks", tasks=tuple(launch(run, it) for it in chosen), budget=budget)
        run = mark(run, {it.number for it in chosen}, "live")
    return run if run.live else close(run)


def attempt(child: Child) -> Shape:
    return Shape(task_id=child.task_id, attempt_id=f"{child.task_id}:attempt:1")


def launch(run: Run, child: Child) -> Shape:
    """Enforces LAUNCH-2."""
    node = child.node
    outputs = {it.node.node_id: it.text for it in run.children if it.number in child.needs and it.text}
    own = node.run_spec or a.RunSpec(node.task.goal)
    spec = Shape(
        goal=own.goal,
        criteria=node.task.criteria,
        exposure_baseline=own.exposure_baseline,
        verification_contract_id=own.verification_contract_id,
        dependency_outputs=Json.of(outputs or None),
    )
    token = run.scoped(f"launch:{child.task_id}")
    return Shape(attempt(child), launch_token=token, node_id=node.node_id, spec=spec)


def close(run: Run, *, abandoned: bool = False) -> Run:
    """A root reports in its terminal, and a nested workflow to its agent (REPORT-1)."""
    children, workflow_id = run.children, run.workflow_id
    completed = tuple(it.node.node_id for it in children if it.status == "completed")
    failed = tuple(it.node.node_id for it in children if it.status != "completed")
    status = "cancelled" if abandoned else "failed" if failed else "completed"
    run = run._replace(workflow_id=None, children=(), passes=0)
    if run.root == "workflow":
        outcome = Shape(
            workflow_id=workflow_id, status=status, completed_nodes=completed, failed_nodes=failed
        )
        return end(run, "workflow", outcome=outcome)
    fates = [
        (NEXT_LINE, it.node.node_id, "unfinished" if it.status in ("waiting", "live") else it.status, it.text)
        for it in children
    ]
    return tell(run, naming(status, *(word for fate in fates for word in fate)))


def schedule(run: Run) -> Run:
    run = run_pass(run)
    return run if run.workflow_id else call_provider(run)


def launched(run: Run, failed: Collection[str]) -> Run:
    run = mark(run, [it.number for it in run.live if it.node.node_id in failed], "failed", "launch")
    return schedule(run) if run.workflow_id and not run.live else run


def preempted(run: Run, effect: Shape) -> Run:
    if effect.attempts[0] not in map(attempt, run.children):
        return run  # That workflow has ended by itself.
    return call_provider(close(run, abandoned=True))


def _launches(step: Step) -> list[tuple[Shape, Child]]:
    spawn, children = step.published("spawn_tasks"), {it.task_id: it for it in step.after.children}
    return [(task, children[task.task_id]) for task in spawn.tasks] if spawn else []


@BOOK.rule(
    "a node goes ahead of one that was declared before it",
    lambda step: any(
        it.status == "waiting" and it.ready_since is not None and it.number < child.number
        for _, child in _launches(step)[:1]
        for it in step.after.children
    ),
    answers_for=("tasks", "children", "passes", "launched", "node_id", "task_id"),
)
def the_longest_chain_goes_first(step: Step) -> bool:
    """LAUNCH-1: Nodes launch by score: longest chain, then descendants and time waited, then number.

    The longest chain bounds how soon the workflow can end, and a fixed order makes a run repeatable.
    """
    gone = [child for _, child in _launches(step)]
    left = [it for it in step.after.children if it.status == "waiting" and it.ready_since is not None]
    ranks = [((it.ready_since or 0) - 1000 * it.chain - 10 * it.descendants, it.number) for it in gone + left]
    return ranks[: len(gone)] == sorted(ranks)[: len(gone)]


@BOOK.rule(
    "a node needs one that gave no output and one that did",
    lambda step: any(
        len(child.needs) > 1 and task.spec.dependency_outputs.count(":") == 1
        for task, child in _launches(step)
    ),
    answers_for=("spec", "budget", "launch_token", "attempts"),
)
def a_child_gets_its_brief(step: Step) -> bool:
    """LAUNCH-2: A launch carries its node's task, the outputs of what it needs, and the tokens that are left.

    A child sees nothing else of its parent.
    """
    now, spawn = step.after, step.published("spawn_tasks")
    for task, child in _launches(step):
        outputs = [it.text for it in now.children if it.node.node_id in child.node.depends_on and it.text]
        briefed = (task.spec.goal, task.spec.criteria)
        if briefed != ((child.node.run_spec or child.node.task).goal, child.node.task.criteria):
            return False
        if not all(output in task.spec.dependency_outputs for output in outputs):
            return False
    return not spawn or int(spawn.budget.max_total_tokens) == max(0, now.settings.max_tokens - now.tokens)
