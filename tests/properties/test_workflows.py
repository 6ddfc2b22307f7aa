"""Which node launches next, what a child is given, and what a terminal reports."""

from collections.abc import Iterator

from hypothesis import strategies as st

from driver import envelopes as wire
from driver.operation import Operation
from onceward.kernel.driver.decisions import node_score
from properties.promise import TEXT, promise, reach

Graph = dict[str, list[str]]  # What each node needs, in the order declared.


@st.composite
def graphs(draw) -> Graph:
    names = "abcdefg"[: draw(st.integers(3, 7))]
    needs = {
        name: draw(st.lists(st.sampled_from(names[:at]), unique=True, max_size=2)) if at else []
        for at, name in enumerate(names)
    }
    return {name: needs[name] for name in draw(st.permutations(names))}


def one_at_a_time(graph: Graph, **settings) -> Operation:
    nodes = [wire.node(name, *needs) for name, needs in graph.items()]
    return Operation(wire.start_workflow(nodes), resource_quota={"max_concurrent_subagents": 1}, **settings)


def launches(operation: Operation, results: dict[str, dict]) -> Iterator[dict]:
    """Run the workflow to its end."""
    published = ["spawn_tasks"]
    while published == ["spawn_tasks"]:
        (launch,) = operation.effect("spawn_tasks")["tasks"]
        yield launch
        operation.launched()
        published = operation.send(wire.child_done(launch["task_id"], **results.get(launch["node_id"], {})))


def terminal(operation: Operation) -> dict:
    return operation.lines[-1]["planned_step"]["disposition"]["terminal"]


def paths_from(name: str, graph: Graph) -> list[list[str]]:
    """Each chain of nodes that waits on this one."""
    onward = [path for other in graph if name in graph[other] for path in paths_from(other, graph)]
    return [[name], *([name, *path] for path in onward)]


@promise(
    "a node overtakes one declared before it",
    "descendants decide",
    "waiting decides",
    graph=graphs(),
    examples=300,
)
def test_nodes_launch_by_longest_chain_then_descendants_then_waiting_then_as_declared(graph):
    order = [launch["node_id"] for launch in launches(one_at_a_time(graph), {})]
    assert sorted(order) == sorted(graph)

    def ready_at(name: str) -> int:
        return max((order.index(needed) + 1 for needed in graph[name]), default=0)

    def rank(name: str) -> tuple[int, ...]:
        paths = paths_from(name, graph)
        return -max(map(len, paths)), -len(set().union(*paths)), ready_at(name), [*graph].index(name)

    for at, name in enumerate(order):
        for mine, theirs in ((rank(name), rank(other)) for other in order[at + 1 :] if ready_at(other) <= at):
            assert mine < theirs
            if mine[3] > theirs[3]:
                reach("a node overtakes one declared before it")
                reach("descendants decide", mine[0] == theirs[0] and mine[1] != theirs[1])
                reach("waiting decides", mine[:2] == theirs[:2])


def test_the_score_weighs_as_the_manual_says():
    assert node_score(2, 0, 0) == node_score(1, 100, 0) > node_score(1, 99, 0)
    assert node_score(1, 1, 10) == node_score(1, 0, 0) > node_score(1, 0, 1)


@promise(
    "a node needs one that gave an output and one that gave none",
    graph=graphs(),
    outputs=st.fixed_dictionaries(dict.fromkeys("abcdefg", st.none() | TEXT)),
    examples=80,
)
def test_a_child_gets_its_task_and_the_outputs_of_just_what_it_needs(graph, outputs):
    results = {name: {"output": output} for name, output in outputs.items()}
    for launch in launches(one_at_a_time(graph), results):
        needs = graph[launch["node_id"]]
        given = {name: outputs[name] for name in needs if outputs[name] is not None}
        assert launch["spec"]["goal"] == f"do {launch['node_id']}"
        assert launch["spec"].get("dependency_outputs", {}) == given
        reach("a node needs one that gave an output and one that gave none", 0 < len(given) < len(needs))


@promise("the budget is overspent", "some is left", budget=st.integers(1, 50), spent=st.integers(1, 50))
def test_a_launch_carries_the_tokens_that_are_left(budget, spent):
    operation = Operation(execution_policy={"max_total_tokens": str(budget)})
    operation.reply(wire.call("w", "start_workflow", nodes=[wire.node("a")]), tokens=spent)
    assert int(operation.effect("spawn_tasks")["budget"]["max_total_tokens"]) == max(budget - spent, 0)
    reach("the budget is overspent" if spent > budget else "some is left")


@promise(
    "a node is skipped", graph=graphs(), failing=st.sets(st.sampled_from("abcd"), max_size=2), examples=80
)
def test_a_workflows_terminal_gives_the_fate_of_every_node(graph, failing):
    operation = one_at_a_time(graph)
    results = {name: {"status": "failed"} for name in failing}
    ran = {launch["node_id"] for launch in launches(operation, results)}
    outcome, completed = terminal(operation)["outcome"], ran - failing
    assert sorted(outcome.get("completed_nodes", [])) == sorted(completed)
    assert sorted(outcome.get("failed_nodes", [])) == sorted(graph.keys() - completed)
    assert outcome["status"] == ("completed" if completed == graph.keys() else "failed")
    reach("a node is skipped", graph.keys() - ran)


@promise(
    "the answer is the reply before a verdict",
    costs=st.lists(st.integers(0, 99), max_size=4),
    answer=TEXT,
    verified=st.booleans(),
)
def test_an_agents_terminal_gives_its_last_reply_and_what_it_used(costs, answer, verified):
    operation = Operation(
        wire.start_agent(verification_contract_id="v" if verified else None),
        verification_contracts=[{"contract_id": "v", "phases": [{"phase_id": "p"}]}],
    )
    for tokens in costs:
        operation.turn(tokens=tokens)
    last = wire.reply()
    last["outcome"]["message"]["content"] = answer
    if operation.resolve("call_provider", last) == ["evaluate_milestone"]:
        verdict = {"kind": "milestone_evaluated", "result": {"phase_id": "p", "passed": True}}
        operation.resolve("evaluate_milestone", verdict)
        reach("the answer is the reply before a verdict")
    result, usage = terminal(operation)["result"], terminal(operation)["usage"]
    assert result["final_message"]["content"] == answer
    assert result["turns_used"] == usage["turns"] == len(costs)
    replies = len(costs) + 1  # Each counts one token.
    assert int(usage["input_tokens"]) + int(usage["output_tokens"]) == sum(costs) + replies
