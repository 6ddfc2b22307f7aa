"""What callers ask for: `Effect` and `Operation`, checked and encoded once, when they are made."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, get_args

import msgspec
from attrs import frozen
from msgspec import Raw

from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import (
    Amount,
    Amounts,
    Shown,
    Stated,
    parse_amounts,
    parse_limits,
    parse_stated_limits,
    shown,
    whose_budget,
)
from onceward.kernel.authority.state import NULL, Canon, Cause, EffectClass, Plan, Stored, SubjectConfig
from onceward.kernel.digests import digest
from onceward.kernel.errors import InvalidInput

DEFAULT_SUBJECT = "lifecycle:default"
CAUSES: tuple[Cause, ...] = get_args(Cause)
EFFECT_CLASSES = get_args(EffectClass)

# Each operation (LIFE-5): the arguments that it needs, and those that it may take beside the canon's.
ARGUMENTS: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    "status": ((), ("node",)),
    "start": (("node",), ("effects",)),
    "perform": (("node", "effects"), ("together",)),
    "complete": (("node",), ()),
    "fail": (("node",), ("causes",)),
    "recover": (("node",), ()),
    "repair": (("node", "effects"), ("scope",)),
    "replan": (("node",), ()),
    "invalidate-node": (("node",), ()),
    "add-nodes": (("nodes",), ()),
    "raise-limit": ((), ("limits", "node_limits")),
    "decide": (("node", "effect_id", "happened"), ("value", "run")),
    "escalate": ((), ("node",)),
    "stop": ((), ("node",)),
}


class Work(Stored, frozen=True):
    """An effect, with a digest in place of its payload."""

    id: str
    kind: str
    fingerprint: bytes
    effect_class: EffectClass = "irreversible"
    paths: tuple[str, ...] = ()
    reserve: Amounts = {}


class RepairScope(Stored, frozen=True):
    node_ids: tuple[str, ...] = ()
    allowed_paths: tuple[str, ...] = ()
    finding_ids: tuple[str, ...] = ()


class Request(Stored, frozen=True):
    """An operation as it is signed into its permit and written in the log."""

    name: str
    node: str = ""
    effects: tuple[Work, ...] = ()
    together: bool = False
    causes: tuple[Cause, ...] = ()
    scope: RepairScope | None = None
    effect_id: str = ""
    happened: bool = False
    value: Raw = NULL
    nodes: dict[str, Plan] = {}
    graph: dict[str, Any] | None = None
    claims: tuple[dict[str, Any], ...] = ()
    requires: tuple[str, ...] = ()
    limits: Stated = {}
    node_limits: dict[str, Stated] = {}


@frozen(init=False, repr=False)
class Effect:
    """Physical work. Its id is the idempotency key within the subject."""

    work: Work
    encoded_payload: bytes

    def __init__(
        self,
        id: str,
        kind: str,
        payload: object = None,
        *,
        effect_class: EffectClass = "irreversible",
        paths: Sequence[str] = (),
        reserve: Mapping[str, Amount] | None = None,
    ):
        id, kind = inputs.identifier("an effect's id", id), inputs.identifier("an effect's kind", kind)
        effect_class = inputs.one_of("effect_class", effect_class, EFFECT_CLASSES)
        encoded = inputs.encode_json("payload", payload)
        held = {} if reserve is None else parse_amounts("reserve", reserve)
        fingerprint = digest(kind, effect_class, Raw(encoded))
        work = Work(id, kind, fingerprint, effect_class, inputs.texts("paths", paths), held)
        self.__attrs_init__(work, encoded)

    @property
    def id(self) -> str:
        return self.work.id

    @property
    def kind(self) -> str:
        return self.work.kind

    @property
    def payload(self) -> Any:
        """A fresh copy on each read, so that what runs is always what was permitted."""
        return msgspec.json.decode(self.encoded_payload)

    @property
    def effect_class(self) -> EffectClass:
        return self.work.effect_class

    @property
    def paths(self) -> tuple[str, ...]:
        return self.work.paths

    @property
    def reserve(self) -> dict[str, Shown]:
        return {name: shown(name, amount) for name, amount in self.work.reserve.items()}

    def __hash__(self) -> int:
        return hash((self.work.id, self.work.fingerprint))

    def __repr__(self) -> str:
        return f"Effect({self.id!r}, {self.kind!r}, effect_class={self.effect_class!r})"


@frozen(init=False, repr=False)
class Operation:
    """One change to a subject. `docs/kernel.md` says which arguments each takes."""

    name: str
    effects: tuple[Effect, ...]
    request: Request
    arguments_digest: str
    scope_digest: str
    run: int | None  # That a `decide` is about. It is a condition, and so no part of the request.

    def __init__(self, name: str, **arguments: Any):
        name = inputs.one_of("an operation's name", name, ARGUMENTS)
        given = {key: value for key, value in arguments.items() if value is not None}
        _check_argument_names(name, tuple(given))
        effects, works = _parse_effects(name, given.pop("effects", ()))
        for key, value in given.items():
            given[key] = _PARSERS[key](key, value)
        run = given.pop("run", None)
        request = Request(name, effects=works, **given)
        if "value" in given and not request.happened:
            raise InvalidInput("invalid-argument", "an effect that did not happen has no value")
        if name == "raise-limit" and not (request.limits or any(request.node_limits.values())):
            raise InvalidInput("invalid-argument", "raise-limit needs a limit, in `limits` or `node_limits`")
        scope_digest = _scope_digest(request.node, request.scope)
        self.__attrs_init__(name, effects, request, digest(request).hex(), scope_digest, run)

    @property
    def node(self) -> str | None:
        return self.request.node or None

    def __hash__(self) -> int:
        return hash(self.arguments_digest)

    def __repr__(self) -> str:
        node = f", node={self.node!r}" if self.node else ""
        effects = f", effects={list(self.effects)}" if self.effects else ""
        return f"Operation({self.name!r}{node}{effects})"


def raise_to(limits: Mapping[str, Amount | None], nodes: Iterable[str]) -> Operation:
    """For limits that are not yet told apart: each is the subject's, or else each of these nodes'."""
    per_node = {name: it for name, it in limits.items() if whose_budget("limits", name) == "node"}
    shared = {name: it for name, it in limits.items() if name not in per_node}
    return Operation(
        "raise-limit", limits=shared, node_limits=dict.fromkeys(nodes if per_node else (), per_node)
    )


@lru_cache(1024)
def _scope_digest(node: str, scope: RepairScope | None) -> str:
    return digest(node, scope).hex()


@lru_cache(256)
def _check_argument_names(name: str, given: tuple[str, ...]) -> None:
    required, optional = ARGUMENTS[name]
    known = (*required, *optional, "graph", "claims", "requires")
    for key in given:
        if key not in known:
            raise InvalidInput("invalid-argument", f"{name} takes no `{key}`; it takes {', '.join(known)}")
    for key in required:
        if key not in given:
            raise InvalidInput("invalid-argument", f"{name} needs `{key}`")


def _parse_effects(name: str, value: object) -> tuple[tuple[Effect, ...], tuple[Work, ...]]:
    effects = inputs.items("effects", value)
    inputs.at_most("the operation", len(effects), inputs.MAX_EFFECTS, "effects")
    if not effects and "effects" in ARGUMENTS[name][0]:
        raise InvalidInput("invalid-argument", f"{name} needs at least one effect")
    works: dict[str, Work] = {}
    for effect in effects:
        if not isinstance(effect, Effect):
            inputs.reject("each of effects", "an Effect", effect)
        if effect.work.id in works:
            raise InvalidInput("effect-id-conflict", f"effects names {effect.id!r} twice")
        works[effect.work.id] = effect.work
    return effects, tuple(works.values())


def ranked(causes: Sequence[str | None]) -> tuple[Cause, ...]:
    return tuple([cause for cause in CAUSES if cause in causes])


def _parse_causes(where: str, value: object) -> tuple[Cause, ...]:
    return ranked([inputs.one_of(f"each of {where}", cause, CAUSES) for cause in inputs.items(where, value)])


def _parse_scope(where: str, value: object) -> RepairScope:
    fields = inputs.mapping(where, value, RepairScope.__struct_fields__)
    return RepairScope(**{key: inputs.texts(f"{where}[{key!r}]", texts) for key, texts in fields.items()})


def _parse_run(where: str, value: object) -> int:
    if isinstance(value, bool) or not isinstance(value, int):
        inputs.reject(where, "the `run` that `status` shows for the effect", value)
    return value


def _parse_object(where: str, value: object) -> dict[str, Any]:
    return msgspec.json.decode(
        inputs.encode_json(where, dict(inputs.mapping(where, value))), type=dict[str, Any]
    )


def parse_nodes(where: str, value: object) -> dict[str, Plan]:
    nodes = inputs.mapping(where, value)
    inputs.at_most(where, len(nodes), inputs.MAX_NODES, "nodes")
    if not nodes:
        inputs.reject(where, "a mapping with at least one node", value)
    plans = {}
    for name, declared in nodes.items():
        place = f"{where}[{inputs.identifier('a node id', name)!r}]"
        limits = dict(inputs.mapping(place, declared))
        globs = limits.pop("allowed_paths", None)
        allowed = None if globs is None else inputs.texts(f"{place}['allowed_paths']", globs)
        plans[str.__str__(name)] = Plan(parse_limits(place, limits, "node"), allowed)
    return plans


def _parse_node_limits(where: str, value: object) -> dict[str, Stated]:
    return {
        inputs.identifier("a node id", name): parse_stated_limits(f"{where}[{name!r}]", limits, "node")
        for name, limits in inputs.mapping(where, value).items()
    }


def parse_subject(
    subject_id: object, nodes: object, limits: object, canon: object
) -> tuple[SubjectConfig, dict[str, Plan]]:
    name, plans = inputs.identifier("a subject id", subject_id), parse_nodes("nodes", nodes)
    resolved = parse_limits("limits", {} if limits is None else limits, "subject")
    sources = inputs.mapping("canon", {} if canon is None else canon, ("openspec", "git_candidate"))
    candidate = sources.get("git_candidate")
    parsed = Canon(
        _parse_object("canon['openspec']", sources.get("openspec", {})),
        None if candidate is None else inputs.identifier("canon['git_candidate']", candidate),
    )
    return SubjectConfig(name, resolved, parsed, digest(name, resolved, parsed, plans).hex()), plans


_PARSERS: dict[str, Any] = {
    "node": inputs.identifier,
    "together": inputs.flag,
    "causes": _parse_causes,
    "scope": _parse_scope,
    "effect_id": inputs.identifier,
    "happened": inputs.flag,
    "run": _parse_run,
    "value": lambda where, value: Raw(inputs.encode_json(where, value)),
    "nodes": parse_nodes,
    "limits": lambda where, value: parse_stated_limits(where, value, "subject", "`node_limits`"),
    "node_limits": _parse_node_limits,
    "graph": _parse_object,
    "claims": lambda where, value: tuple(_parse_object(where, claim) for claim in inputs.items(where, value)),
    "requires": inputs.texts,
}
