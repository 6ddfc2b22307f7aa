"""Two-phase commit, as Gray and Lamport specify it. It has a scope for each number of resource managers.

onceward check --spec examples/two_phase_commit.py:spec               # 288 and 8,832 states
onceward explore --spec examples/two_phase_commit.py:spec --scope 7   # 296,448
onceward explore --spec examples/two_phase_commit.py:symmetric --writers 12
"""

from typing import NamedTuple

from attrs import evolve

from onceward.spec import Progress, Spec, Writers


class State(NamedTuple):
    managers: tuple[str, ...]  # Each is working, prepared, committed or aborted.
    coordinator: str = "init"
    heard: frozenset[int] = frozenset()  # Those that the coordinator knows to be prepared.
    messages: frozenset[int | str] = frozenset()  # A manager's number says that it is prepared.


def initial(managers):
    return State(("working",) * managers)


def enabled(managers, state):
    is_undecided = state.coordinator == "init"
    if is_undecided:
        yield ("decide", "aborted")
    if is_undecided and len(state.heard) == managers:
        yield ("decide", "committed")
    for manager in range(managers):
        if is_undecided and manager in state.messages:
            yield ("hear", manager)
        if state.managers[manager] == "working":
            yield from (("prepare", manager), ("become", manager, "aborted"))
        yield from (("become", manager, it) for it in ("committed", "aborted") if it in state.messages)


def step(managers, state, action):
    match action:
        case "decide", decision:
            return state._replace(coordinator=decision, messages=state.messages | {decision}), None
        case "hear", manager:
            return state._replace(heard=state.heard | {manager}), None
        case "prepare", manager:
            return become(state, manager, "prepared")._replace(messages=state.messages | {manager}), None
        case "become", manager, phase:
            return become(state, manager, phase), None


def become(state, manager, phase):
    return state._replace(managers=(*state.managers[:manager], phase, *state.managers[manager + 1 :]))


any_number = Writers(resize=lambda managers, count: count)
spec = Spec("two-phase commit", initial, enabled, step, scopes=[3, 5], deep_scopes=[7], writers=any_number)


@spec.rule("every manager has committed", lambda step: set(step.after.managers) == {"committed"})
def consistent(step):
    """COMMIT-1: No manager commits while another aborts.

    The transaction would have happened in one place and not in another.
    """
    return not {"committed", "aborted"} <= set(step.after.managers)


def without_names(state):
    """It does not matter which manager is which."""
    each = [(phase, at in state.heard, at in state.messages) for at, phase in enumerate(state.managers)]
    return state.coordinator, tuple(sorted(each))


def is_settled(managers, state):
    """COMMIT-2: From every state, there is a way on to one in which every manager knows the outcome."""
    return set(state.managers) <= {"committed", "aborted"}


symmetric = evolve(
    spec, symmetry=without_names, deep_scopes=[7, 12], progress=Progress(is_settled, "COMMIT-2")
)
