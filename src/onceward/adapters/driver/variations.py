"""Other values for an input: each field from its whole domain, and drawn apart from the rest."""

from random import Random
from typing import Any, get_args

from attrs import evolve

from onceward.adapters import draws
from onceward.model.driver import Scope
from onceward.model.driver import actions as a
from onceward.model.driver.state import NO_LIMIT, Operation, State

MOST_TOKENS = 2000  # More would fill the context, which the model leaves to `Overflow`.
LATEST = 2**64 - 2  # Milliseconds. An input may be sent again a millisecond later.
MOST_NODES = 8


def vary(scope: Scope, state: State, action: Any, random: Random) -> Any:
    """An input that is sent again keeps its values, which are what makes it the same."""
    if not isinstance(action, a.Input) or action.id is not None or getattr(action, "effect", None):
        return action
    op = state.live.operation
    fields = _fields(op, action, random)
    if random.randrange(6) == 0:
        fields["at"] = min(max(op.clock + random.choice((-1, 1, draws.number(random, LATEST))), 0), LATEST)
    return evolve(action, **fields)


def _fields(op: Operation, action: a.Input, random: Random) -> dict[str, Any]:
    def seldom() -> bool:
        return random.randrange(8) == 0

    tokens = draws.number(random, MOST_TOKENS)
    match action:
        case a.Start(root="workflow"):
            return {"nodes": _graph(op, random)}
        case a.Reply():
            calls = _calls(op, action, random)
            nodes = _graph(op, random) if {"nest", "append"} & set(calls) else a.ONE_NODE
            return {"calls": calls, "tokens": tokens, "truncated": seldom(), "nodes": nodes}
        case a.Approval():
            approved = draws.distinct(random, op.held)
            denied = draws.distinct(random, [it for it in op.held if it not in approved])
            return {"approved": approved, "denied": denied, "echoes": not seldom()}
        case a.ToolResults():
            external = random.randrange(3) == 0
            return {"tokens": 0 if external else tokens - 1, "external": external, "echoes": not seldom()}
        case a.Launched():
            return {"failed": draws.distinct(random, op.nodes_that_are("live")), "echoes": not seldom()}
        case a.Failed():
            return {"cause": random.choice(get_args(a.Cause)), "retryable": bool(random.randrange(2))}
        case a.ChildDone():
            request = random.choice((None, "append", "recall", "remember"))
            status = random.choice(("completed", "completed", "failed"))
            return {"status": status, "request": request, "attempt": 1 + seldom()}
        case a.SetDeadline():
            return {"deadline": min(op.clock + draws.number(random, LATEST) - 1, LATEST)}
        case a.PatchPolicy():
            return {"revision": op.revision + seldom()}
    return {}


def _calls(op: Operation, reply: a.Reply, random: Random) -> tuple[a.Tool, ...]:
    """The last batch again, or very nearly, or else more calls beside those that it had."""
    if op.batch and random.randrange(3) == 0:
        nearly: dict[a.Tool, a.Tool] = {"long": "alike", "alike": "long"} if random.randrange(2) else {}
        calls = [nearly.get(it, it) for it in op.batch]
    else:
        calls = list(dict.fromkeys((*reply.calls, *draws.distinct(random, get_args(a.Tool)))))
        random.shuffle(calls)
    can_have_a_twin = bool(calls) and calls[0] in a.HOST_TOOLS and calls[0] != "twin"
    return tuple(it for it in calls if it != "twin" or can_have_a_twin)


def _graph(op: Operation, random: Random) -> a.Graph:
    """Where slots are short, no node needs another: the order of launches would be the kernel's choice."""
    size = draws.size(random, MOST_NODES)
    if min(op.config.max_live, op.config.max_launches) < NO_LIMIT:
        return ((),) * size
    is_sound = random.randrange(8)
    return tuple(draws.distinct(random, range(node if is_sound else size + 1)) for node in range(size))
