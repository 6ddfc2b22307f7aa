"""Scenario files: steps with expected answers. A saved counterexample is one."""

import io
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from onceward.checker import yaml_files
from onceward.checker.differences import fields_of
from onceward.checker.layer import Layer, Scope
from onceward.checker.plain import from_plain, to_plain

MAX_MESSAGE = 2000  # Characters. A mistake can be repeated thousands of times.
FIELDS = ("title", "layer", "rule", "setup", "scope", "steps")
HEADLINES = ("code", "fault", "outcome", "status")  # The field that sums an answer up: the first that is set.


class ScenarioError(Exception):
    """The file cannot be run. The message names the place and the cause."""


class Cue(NamedTuple):
    action: Any
    expect: str | Mapping[str, Any] | None = None
    place: str = ""


class Scenario(NamedTuple):
    title: str
    layer: Layer
    scope: Scope
    cues: Sequence[Cue]
    rule: str | None = None  # A rule whose hard case the steps must reach.


def headline(answer: Any) -> str | None:
    return next(filter(None, (getattr(answer, field, None) for field in HEADLINES)), None)


def unmet(expect: str | Mapping[str, Any] | None, answer: Any) -> str | None:
    """A word is met by the answer's outcome or code; a mapping, by an answer with those fields."""
    if isinstance(expect, str):
        met = expect in (getattr(answer, field, None) for field in HEADLINES)
        return None if met else f"expected {expect}, but the answer was {headline(answer)}"
    return _unmet_fields(expect, answer, "") if expect else None


def _unmet_fields(expect: Any, value: Any, path: str) -> str | None:
    fields = fields_of(value)
    if not isinstance(expect, Mapping) or fields is None or not expect:
        return (
            None
            if expect == to_plain(value)
            else f"expected {path} to be {expect!r}, but it was {to_plain(value)!r}"
        )
    for name, wanted in expect.items():
        try:
            found = fields[name]
        except KeyError:
            return (
                f"{path or 'the answer'} has no `{name}`; it has {', '.join(map(str, fields)) or 'nothing'}"
            )
        if problem := _unmet_fields(wanted, found, f"{path}.{name}".lstrip(".")):
            return problem
    return None


def dump(scenario: Scenario) -> str:
    layer, scope = scenario.layer, scenario.scope
    start = (
        {"setup": _flow(to_plain(layer.staging.setup_of(scope)))} if layer.staging else {"scope": scope.name}
    )
    steps = [
        _flow({"do": type(action).__name__, **to_plain(action), **({"expect": expect} if expect else {})})
        for action, expect, _ in scenario.cues
    ]
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.representer.ignore_aliases = 2**20, lambda data: True
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.indent(sequence=4, offset=2)
    yaml.dump({"title": scenario.title, "layer": layer.name, **start, "steps": steps}, text)
    return text.getvalue()


def _flow(fields: Mapping[str, Any]) -> CommentedMap:
    mapping = CommentedMap(fields)
    mapping.fa.set_flow_style()
    return mapping


def load(path: Path, layers: Mapping[str, Layer]) -> Scenario:
    try:
        return _parse(yaml_files.read(path), path, layers)
    except ValueError as error:
        message = str(error)
        raise ScenarioError(message[:MAX_MESSAGE] + "..." * (len(message) > MAX_MESSAGE)) from None


def _parse(data: Any, path: Path, layers: Mapping[str, Layer]) -> Scenario:
    if not isinstance(data, dict) or not isinstance(data.get("steps"), list) or not data["steps"]:
        raise ValueError("a scenario is a mapping with a list of `steps`")
    for field in data:
        _choose("field", field, dict.fromkeys(FIELDS))
    layer = _choose("layer", data.get("layer", "authority"), layers)
    rule = _choose("rule", data["rule"], layer.book.rules).id if "rule" in data else None
    cues = [_parse_cue(layer, step, f"step {number}") for number, step in enumerate(data["steps"], 1)]
    return Scenario(str(data.get("title") or path.stem), layer, _parse_scope(layer, data), cues, rule)


def _parse_scope(layer: Layer, data: Mapping[str, Any]) -> Scope:
    if layer.staging is None or "scope" in data:
        scopes = {scope.name: scope for scope in (*layer.scopes, *layer.deep_scopes, *layer.fuzz_scopes)}
        return _choose("scope", data.get("scope"), scopes)  # type: ignore[no-any-return]
    try:
        return layer.staging.scope_of(from_plain(data.get("setup") or {}, layer.staging.setup_type))
    except ValueError as error:
        raise ValueError(f"setup: {error}") from None


def _parse_cue(layer: Layer, step: Any, place: str) -> Cue:
    try:
        if not isinstance(step, dict) or "do" not in step:
            raise ValueError("a step is a mapping with `do`")
        fields = {name: value for name, value in step.items() if name not in ("do", "expect")}
        kind = _choose("action", step["do"], {kind.__name__: kind for kind in layer.action_types})
        if not isinstance(expect := step.get("expect"), str | dict | None):
            raise ValueError("`expect` is an outcome, a code, or a mapping of the answer's fields")
        if isinstance(expect, str) and f'"{expect}"' not in _model_text(layer.name):
            raise ValueError(f"`expect` is {expect!r:.60}, which is no outcome or code of the model")
        if misspelt := get_close_matches("expect", list(map(str, fields)), 1, 0.8):
            raise ValueError(f"there is no field {misspelt[0]!r}; was `expect` meant?")
        return Cue(from_plain(fields, kind), expect, place)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


@cache
def _model_text(layer: str) -> str:
    folder = Path(__file__).parent.parent / "model" / layer
    return "".join(path.read_text(encoding="utf-8") for path in folder.glob("*.py"))


def _choose(noun: str, name: object, choices: Mapping[str, Any]) -> Any:
    for known, choice in choices.items():
        if known.casefold() == str(name).casefold() and (noun != "field" or known == name):
            return choice
    raise ValueError(f"there is no {noun} {name!r:.60}; choose from {', '.join(choices)}")
