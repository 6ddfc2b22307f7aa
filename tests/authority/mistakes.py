"""Mistakes that a caller can make, by kind, each with the words that its refusal must contain."""

from collections.abc import Callable
from typing import Any
from unittest.mock import patch

from onceward import Done, Effect, Failed, Happened, Kernel, Operation, Refused
from onceward.kernel.authority import inputs
from onceward.kernel.authority.results import NotStored

LOOP: list[object] = []
LOOP.append(LOOP)
_64_MIB = ["x" * (2**16 - 3)] * 2**10  # As JSON, with one byte more.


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


def _open(**arguments: Any) -> Callable[[Any], object]:
    return lambda kernel: Kernel.open("memory://", **arguments)


def _hosting(*answers: object, effect_class: str = "irreversible") -> Callable[[Any], object]:
    """On a store of its own, run one effect while the host has answers, and raise the last refusal."""

    def attempt(_: object) -> None:
        waiting = list(answers)

        def answer(effect: object) -> Any:
            if isinstance(said := waiting.pop(0), Exception):
                raise said
            return said

        kernel = Kernel.open("memory://", executor=answer, probe=answer)
        kernel.create(nodes={"a": {}})
        start = Operation("start", node="a", effects=[Effect("x", "work", effect_class=effect_class)])
        for _ in answers:
            result = kernel.run(start, kernel.issue_permit("lifecycle:default", start))
        if result.code:
            kept = kernel.status().effects["x"].error or ""
            if not (kept in str(result.detail) or answers[-1] is None) or not 0 < len(kept) <= 10_000:
                raise AssertionError(f"the effect keeps {kept[:80]!r} as the reason for {result.detail}")
            raise Refused(result.code, f"{result.detail}.")
        if isinstance(value := kernel.status().effects["x"].value, NotStored):
            raise Refused("not-json", value.reason)

    return attempt


def _probing(answer: object) -> Callable[[Any], object]:
    return _hosting(OSError("cut off"), answer, effect_class="probeable")


def _growing(nodes: int) -> Callable[[Any], object]:
    """A subject may have 200,000 nodes, which would take a second to make."""

    def attempt(_: object) -> None:
        kernel = Kernel.open("memory://")
        kernel.create(nodes={"a": {}, "b": {}})
        grow = Operation("add-nodes", nodes={str(number): {} for number in range(nodes - 2)})
        with patch.object(inputs, "MAX_NODES", 4):
            kernel.issue_permit("lifecycle:default", grow)

    return attempt


class _Huge(dict[str, object]):
    def __len__(self) -> int:
        return 200_001


def _x() -> list[object]:
    return [Effect("x", "work")]


# By the code that each gets.
MISTAKES = {
    "invalid-argument": [
        ("subject id must be a non-empty string, not 7", lambda kernel: kernel.create(7, nodes={"a": {}})),
        ("must be an Operation, not 'start'", lambda kernel: kernel.issue_permit("s", "start")),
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
        ("an effect's id must be free of control characters", _effect("\x7f", "work")),
        ("an effect's kind must be free of control characters", _effect("x", "\udc80")),
        ("a node id must be a non-empty string, not 7", _create(nodes={7: {}})),
        ("limits must be a mapping, not 7", _create(limits=7)),
        ("canon must be a mapping, not 7", _create(canon=7)),
        ("node must be a non-empty string, not 7", _operation("start", node=7)),
        ("effect_id must be a non-empty string", _operation("decide", node="a", effect_id=7, happened=True)),
        ("together must be True or False, not 1", _operation("perform", node="a", effects=_x, together=1)),
        ("causes must be a list, not 'x'", _operation("fail", node="a", causes="x")),
        ("scope must be a mapping, not 7", _operation("repair", node="a", effects=_x, scope=7)),
        ("nodes must be a mapping, not 7", _operation("add-nodes", nodes=7)),
        ("graph must be a mapping, not 7", _operation("stop", graph=7)),
        ("requires must be a list, not 'x'", _operation("stop", requires="x")),
        (f"not {2**128}", _create(limits={"tokens": 2**128})),
        *(
            (f"lock_timeout must be a number of seconds, up to a day, not {it!r}", _open(lock_timeout=it))
            for it in (-0.5, 86_400.5, True, "1")
        ),
    ],
    "unknown-dimension": [
        ("usd, not 'comands'", _create(nodes={"a": {"comands": 1}})),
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
        ("value has type set", _hosting(Done({1}, {}))),
        ("value is nan", _probing(Happened(float("nan")))),
        ("claims['a'] is nan", _operation("stop", claims=[{"a": float("nan")}])),
        ("canon['openspec']['a'] is nan", _create(canon={"openspec": {"a": float("nan")}})),
    ],
    "limit-exceeded": [
        ("id has 513 characters; the limit is 512", _effect("x" * 513, "work")),
        (
            "operation has 10,001 effects; the limit is 10,000",
            _operation("start", node="a", effects=[0] * 10_001),
        ),
        ("nodes has 200,001 nodes; the limit is 200,000", _create(nodes=_Huge())),
        ("at most 4 nodes", _growing(5)),
        ("payload has 67,108,865 bytes of JSON; the limit is 67,108,864", _effect("x", "work", _64_MIB)),
    ],
    "effect-id-conflict": [("'x' twice", _operation("perform", node="a", effects=lambda: _x() * 2))],
    "execution-usage-required": [
        ("what an executor returns must be Done or Failed, not 'ok'", _hosting("ok")),
        ("what an executor returns must be Done or Failed, not None", _hosting(None)),
        ("usage must be a mapping, not None", _hosting(Failed("no"))),
        ("usage['tokens'] must be a number", _hosting(Done(usage={"tokens": -1}))),
        ("modified_paths must be a list, not 'a'", _hosting(Done(usage={}, modified_paths="a"))),
        ("advanced must be True or False, not 0", _hosting(Done(usage={}, advanced=0))),
        ("cause must be one of environment_tooling", _hosting(Failed("no", {}, "luck"))),
    ],
    "reconciliation-required": [
        ("whether effect 'x' happened.", _probing(None)),
        ("'x' happened: a probe returns True, False, Happened(value) or None", _probing("yes")),
        ("'x' happened: OSError: \\udc80", _probing(OSError("\udc80"))),
        (f"OSError: {'x' * 9_991}.", _probing(OSError("x" * 20_000))),
    ],
}

JUST_WITHIN_LIMITS = [
    _growing(4),
    _probing(True),
    _effect("\N{NO-BREAK SPACE}" * 512, "work", paths=["\udc80"]),
    *(_open(lock_timeout=it) for it in (0, 86_400)),
    _operation("repair", node="a", effects=_x, scope={"finding_ids": ["f"]}),
    _operation("start", node="a", graph=None),
    _effect("x" * 512, "work", _nested(100), reserve={"tokens": 2**63 - 1, "turns": 0, "commands": 2.0}),
    _operation("start", node="a", effects=[]),
    *(_operation(name, node="a") for name in ("status", "stop", "escalate")),
]
