"""Mistakes that a caller can make, by kind, each with the words that its refusal must contain."""

from collections.abc import Callable
from typing import Any

from onceward.checker.authority.translate import SUBJECT
from onceward.kernel.authority import requests
from onceward.kernel.errors import Refused
from onceward.model.authority.state import Answer
from onceward.runner.kernel import Kernel

# Untyped, since the point is to call them wrongly.
Effect: Any = requests.Effect
Operation: Any = requests.Operation

LOOP: list[object] = []
LOOP.append(LOOP)


def _nested(depth: int) -> object:
    return [_nested(depth - 1)] if depth else 0


def _create(**arguments: object) -> Callable[[Any], object]:
    return lambda kernel: kernel.create("new", **{"nodes": {"a": {}}, **arguments})


def _effect(*arguments: object, **keywords: object) -> Callable[[Any], object]:
    return lambda kernel: Effect(*(arguments or ("x", "work")), **keywords)


def _operation(name: str, **arguments: object) -> Callable[[Any], object]:
    return lambda kernel: Operation(
        name, **{key: it() if callable(it) else it for key, it in arguments.items()}
    )


def _x() -> list[object]:
    return [Effect("x", "work")]


MISTAKES: dict[str, list[tuple[str, Callable[[Any], object]]]] = {
    "wrong-type": [
        ("subject id must be a non-empty string, not 7", lambda kernel: kernel.create(7, nodes={"a": {}})),
        ("must be an Operation, not 'start'", lambda kernel: kernel.issue_permit(SUBJECT, "start")),
        ("must be an Operation, not 'stop'", lambda kernel: kernel.run("stop", None)),
        ("nodes must be a mapping, not ['a']", _create(nodes=["a"])),
        ("nodes must be a mapping with at least one node, not {}", _create(nodes={})),
        ("nodes['a'] must be a mapping, not 3", _create(nodes={"a": 3})),
        ("node id must be free of control characters", _create(nodes={"a\n": {}})),
        (
            "nodes['a']['turns'] must be a number from 0 to 2**63 - 1, not -1",
            _create(nodes={"a": {"turns": -1}}),
        ),
        ("nodes['a']['turns'] must be a whole number, not 1.5", _create(nodes={"a": {"turns": 1.5}})),
        ("not True", _create(nodes={"a": {"turns": True}})),
        ("not '3'", _create(nodes={"a": {"turns": "3"}})),
        ("limits['tokens'] must be a number", _create(limits={"tokens": 2**63})),
        ("not a huge integer", _create(limits={"tokens": 10**5000})),
        ("['allowed_paths'] must be a list, not 'src/**'", _create(nodes={"a": {"allowed_paths": "src/**"}})),
        ("canon must be one of openspec, git_candidate, not 'status'", _create(canon={"status": "open"})),
        ("canon['openspec'] must be a mapping, not 'prose'", _create(canon={"openspec": "prose"})),
        ("canon['git_candidate'] must be", _create(canon={"git_candidate": 7})),
        ("name must be one of status, start", _operation("begin")),
        ("start needs `node`", _operation("start")),
        ("complete needs `node`", _operation("complete")),
        ("perform needs `effects`", _operation("perform", node="a")),
        ("add-nodes needs `nodes`", _operation("add-nodes")),
        ("decide needs `happened`", _operation("decide", node="a", effect_id="x")),
        ("takes no `consumed`; it takes node, effects", _operation("start", node="a", consumed={"turns": 1})),
        ("perform needs at least one effect", _operation("perform", node="a", effects=[])),
        ("effects must be a list, not 'x'", _operation("perform", node="a", effects="x")),
        (
            "effects must be an Effect, not {'id': 'x'}",
            _operation("perform", node="a", effects=[{"id": "x"}]),
        ),
        ("causes must be one of environment_tooling", _operation("fail", node="a", causes=["bad luck"])),
        (
            "happened must be True or False, not 'no'",
            _operation("decide", node="a", effect_id="x", happened="no"),
        ),
        ("has no value", _operation("decide", node="a", effect_id="x", happened=False, value=1)),
        ("scope must be one of node_ids", _operation("repair", node="a", effects=_x, scope={"nodes": ["a"]})),
        (
            "scope['node_ids'] must be a list",
            _operation("repair", node="a", effects=_x, scope={"node_ids": "a"}),
        ),
        ("claims must be a list", _operation("stop", claims={"status": "open"})),
        ("claims must be a mapping, not 'open'", _operation("stop", claims=["open"])),
        ("id must be a non-empty string, not ''", _effect("", "work")),
        ("kind must be a non-empty string, not None", _effect("x", None)),
        ("effect_class must be one of pure, idempotent-keyed", _effect(effect_class="safe")),
        ("paths must be a list, not 'src/a.py'", _effect(paths="src/a.py")),
        ("paths must be a string, not 7", _effect(paths=[7])),
        ("reserve must be a mapping, not 7", _effect(reserve=7)),
    ],
    "unknown-dimension": [
        ("tokens, not 'comands'", _create(nodes={"a": {"comands": 1}})),
        ("tokens, a subject budget; set it in `limits`", _create(nodes={"a": {"tokens": 1}})),
        ("limits names turns, a node budget; set it in each node", _create(limits={"turns": 1})),
        ("key of reserve must be one of turns, patches", _effect(reserve={"gold": 1})),
    ],
    "not-json": [
        ("payload['a'][1] is nan", _effect("x", "work", {"a": [1.5, float("nan")]})),
        ("payload['a'] has type set", _effect("x", "work", {"a": {1, 2}})),
        ("payload has the key 1", _effect("x", "work", {1: "a"})),
        ("payload cannot be stored", _effect("x", "work", "\ud800")),
        ("payload is nested more than 100 deep", _effect("x", "work", _nested(101))),
        ("contains itself", _effect("x", "work", LOOP)),
        ("value is inf", _operation("decide", node="a", effect_id="x", happened=True, value=float("inf"))),
        ("graph['status'] has type bytes", _operation("stop", graph={"status": b""})),
    ],
    "past-a-limit": [
        ("id has 513 characters; the limit is 512", _effect("x" * 513, "work")),
        (
            "operation has 10,001 effects; the limit is 10,000",
            _operation("start", node="a", effects=[0] * 10_001),
        ),
    ],
    "one-id-twice": [("'x' twice", _operation("perform", node="a", effects=lambda: _x() * 2))],
    "just-within-limits": [
        (
            "",
            _effect(
                "x" * 512, "work", _nested(100), reserve={"tokens": 2**63 - 1, "turns": 0, "commands": 2.0}
            ),
        ),
        ("", _operation("start", node="a", effects=[])),
        *(("", _operation(name, node="a")) for name in ("status", "stop", "escalate")),
    ],
}


def make(kernel: Kernel, how: str) -> Answer:
    """They must all get one answer. If not, return the odd one."""
    answers = [_answer(kernel, *mistake) for mistake in MISTAKES[how]]
    return min(answers, key=answers.count)


def _answer(kernel: Kernel, words: str, attempt: Callable[[Any], object]) -> Answer:
    try:
        attempt(kernel)
    except Refused as refused:
        # Each part of a message is put in by some argument, and none of them may be missing.
        if words not in str(refused) or ("None" in str(refused) and "None" not in words):
            return Answer("blocked", "unnamed", f"{refused} lacks {words!r}")
        return Answer("blocked", refused.code)
    return Answer("advanced") if "new" in kernel.subjects() else Answer()
