"""Scenario files: steps with expected answers. A saved counterexample is one."""

import io
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap

from onceward.spec import yaml_files
from onceward.spec.declarations import Spec
from onceward.spec.machine import Machine, by_name
from onceward.spec.plain import action_to_plain, from_plain, is_same_data, to_plain
from onceward.spec.sizing import with_writers
from onceward.spec.values import fields_of, is_record

MAX_MESSAGE = 2000  # Characters. A mistake can be repeated thousands of times.
FIELDS = ("title", "layer", "rule", "setup", "scope", "writers", "breaks", "loop_from", "steps")
HEADLINES = ("code", "fault", "outcome", "status")  # The field that sums an answer up: the first that is set.


class ScenarioError(Exception):
    """The file cannot be run. The message names the place and the cause."""


class Written(NamedTuple):
    """An action as a file has it, for a spec without `staging`. It means an enabled one that reads so."""

    fields: Mapping[str, Any]

    def means(self, action: Any) -> bool:
        whole, stated = action_to_plain(action, whole=True), action_to_plain(action)
        if any(name not in self.fields for name, it in stated.items() if (name, it) != ("args", [])):
            return False
        return all(
            any(name in form and is_same_data(it, form[name]) for form in (whole, stated))
            for name, it in self.fields.items()
        )


class Exactly(NamedTuple):
    """An expectation of `null` or `{}`, which would otherwise read as none at all."""

    answer: Any


class Line(NamedTuple):
    action: Any
    expect: Any = None
    place: str = ""


class Ending(NamedTuple):
    """How a counterexample to a rule of progress ends: stuck, or else in a loop."""

    rule: str
    loop_from: int | None = None  # The loop's first step. One past the last step, if it just stays.


class Scenario(NamedTuple):
    title: str
    machine: Machine
    lines: Sequence[Line]
    rule: str | None = None  # A rule whose hard case the steps must reach.
    ending: Ending | None = None


def headline(answer: Any) -> Any:
    """What sums an answer up: its code or outcome, or else its class. A plain answer is its own headline."""
    if not is_record(answer):
        return to_plain(answer)
    if any(hasattr(answer, field) for field in HEADLINES):
        return to_plain(next(filter(None, (getattr(answer, field, None) for field in HEADLINES)), None))
    return type(answer).__name__


def unmet(expect: Any, answer: Any) -> str | None:
    """A word is met by the answer's outcome, code or class; a mapping, by an answer with those fields."""
    if isinstance(expect, Exactly):
        return _unmet_fields(expect.answer, answer, "the answer")
    if expect is None or isinstance(expect, Mapping):
        return _unmet_fields(expect, answer, "") if expect else None
    words = [type(answer).__name__, *(to_plain(getattr(answer, it, None)) for it in HEADLINES)]
    is_met = is_same_data(expect, to_plain(answer)) or (is_record(answer) and expect in words)
    return None if is_met else f"expected {expect}, but the answer was {headline(answer)}"


def _unmet_fields(expect: Any, value: Any, path: str) -> str | None:
    fields = fields_of(value)
    if not isinstance(expect, Mapping) or fields is None or not expect:
        return (
            None
            if is_same_data(expect, to_plain(value))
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


def dump(scenario: Scenario, *, stands_alone: bool = True) -> str:
    """It has a `setup` of its own if the spec allows that. Otherwise it names its scope."""
    machine, spec = scenario.machine, scenario.machine.spec
    start: dict[str, Any] = {"scope": machine.name} if spec.scopes else {}
    if spec.writers and spec.writers.count:
        start["writers"] = spec.writers.count
    if ending := scenario.ending:  # It speaks of all that may come next, which only a scope says.
        start |= {"breaks": ending.rule} | ({"loop_from": ending.loop_from} if ending.loop_from else {})
    elif spec.staging and stands_alone:
        start = {"setup": in_one_line(to_plain(spec.staging.setup_of(machine.scope)))}
    steps = [
        in_one_line(action_to_plain(action) | ({"expect": expect} if _is_stated(spec, expect) else {}))
        for action, expect, _ in scenario.lines
    ]
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.representer.ignore_aliases = 2**20, lambda data: True
    yaml.brace_single_entry_mapping_in_flow_sequence = True
    yaml.indent(sequence=4, offset=2)
    yaml.dump({"title": scenario.title, "layer": spec.name, **start, "steps": steps}, text)
    return text.getvalue()


def of_steps(title: str, machine: Machine, steps: Iterable[Any]) -> str:
    """A file that takes these steps, and expects the answers that they got."""
    return dump(Scenario(title, machine, [Line(it.action, headline(it.answer)) for it in steps]))


def _is_stated(spec: Spec[Any], expect: Any) -> bool:
    """A code that the model gives but does not list would be taken for a misspelling."""
    listed = spec.staging.headlines if spec.staging and isinstance(expect, str) else ()
    return expect is not None and (expect in listed or not listed)


def in_one_line(fields: Mapping[str, Any]) -> CommentedMap:
    mapping = CommentedMap(fields)
    mapping.fa.set_flow_style()
    return mapping


def load(path: Path, specs: Sequence[Spec[Any]]) -> Scenario:
    """A file that names no spec means the first."""
    try:
        return _parse(yaml_files.read(path), path, specs)
    except ValueError as error:
        message = str(error)
        raise ScenarioError(message[:MAX_MESSAGE] + "..." * (len(message) > MAX_MESSAGE)) from None


def parse_step(spec: Spec[Any], text: str, place: str) -> Line:
    """Raises ValueError."""
    return _parse_line(spec, yaml_files.parse(text.encode(errors="replace")), place)


def _parse(data: Any, path: Path, specs: Sequence[Spec[Any]]) -> Scenario:
    if not isinstance(data, dict) or not isinstance(data.get("steps"), list):
        raise ValueError("a scenario is a mapping with a list of `steps`")
    for field in data:
        _choose("field", field, dict.fromkeys(FIELDS))
    spec = _choose("layer", data.get("layer", specs[0].name), {it.name: it for it in specs})
    rule = _choose("rule", data["rule"], spec.book.rules).id if "rule" in data else None
    lines = [_parse_line(spec, step, f"step {number}") for number, step in enumerate(data["steps"], 1)]
    if spec.staging and "scope" not in data and (needy := data.keys() & {"writers", "breaks"}):
        raise ValueError(f"`{min(needy)}` needs a `scope`")
    machine = _parse_scope(with_writers(spec, data["writers"]) if "writers" in data else spec, data)
    return Scenario(str(data.get("title") or path.stem), machine, lines, rule, _parse_ending(spec, data))


def _parse_ending(spec: Spec[Any], data: Mapping[str, Any]) -> Ending | None:
    if "breaks" not in data:
        if "loop_from" in data:
            raise ValueError("`loop_from` needs `breaks`, the rule that the loop breaks")
        return None
    progress, loop_from, most = spec.progress, data.get("loop_from"), len(data["steps"]) + 1
    if "loop_from" not in data:
        noun, rules = "rule against being stuck", [progress.stuck_rule] if progress else []
    elif type(loop_from) is int and 1 <= loop_from <= most:
        noun, rules = "rule against a loop", [it.id for it in spec.book.ordered if it.leads_to]
        rules += [progress.loop_rule] if progress else []
    else:
        raise ValueError(f"`loop_from` is the number of a step, from 1 to {most}, not {loop_from!r:.60}")
    if not rules:
        raise ValueError(f"`breaks`: {spec.name} has no {noun}")
    return Ending(_choose(noun, data["breaks"], {it: it for it in rules}), loop_from)


def _parse_scope(spec: Spec[Any], data: Mapping[str, Any]) -> Machine:
    if spec.staging is None or "scope" in data:
        if spec.staging is None and "setup" in data:
            raise ValueError(f"{spec.name} takes no `setup`; name one of its scopes")
        scopes = by_name(spec)
        return _choose("scope", data.get("scope", next(iter(scopes))), scopes)  # type: ignore[no-any-return]
    try:
        return Machine(
            spec, spec.staging.scope_of(from_plain(data.get("setup") or {}, spec.staging.setup_type))
        )
    except ValueError as error:
        raise ValueError(f"setup: {error}") from None


def _parse_line(spec: Spec[Any], step: Any, place: str) -> Line:
    try:
        if not isinstance(step, dict) or "do" not in step:
            raise ValueError("a step is a mapping with `do`")
        fields = {name: value for name, value in step.items() if name not in ("do", "expect")}
        expect, staging = step.get("expect"), spec.staging
        if staging is None:
            expect = Exactly(expect) if "expect" in step and expect in (None, {}) else expect
            return Line(Written({"do": step["do"], **fields}), expect, place)
        refuse_a_misspelt_expect(fields)
        kind = _choose("action", step["do"], {kind.__name__: kind for kind in staging.action_types})
        if not isinstance(expect, str | dict | None):
            raise ValueError("`expect` is an outcome, a code, or a mapping of the answer's fields")
        if isinstance(expect, str) and staging.headlines and expect not in staging.headlines:
            raise ValueError(f"`expect` is {expect!r:.60}, which is no outcome or code of the model")
        return Line(from_plain(fields, kind), expect, place)
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None


def refuse_a_misspelt_expect(unknown_fields: Iterable[object]) -> None:
    if misspelt := get_close_matches("expect", list(map(str, unknown_fields)), 1, 0.8):
        raise ValueError(f"there is no field {misspelt[0]!r}; was `expect` meant?")


def _choose(noun: str, name: object, choices: Mapping[str, Any]) -> Any:
    for known, choice in choices.items():
        if known.casefold() == str(name).casefold() and (noun != "field" or known == name):
            return choice
    advice = ", or name its spec with --spec" if noun == "layer" else ""
    raise ValueError(f"there is no {noun} {name!r:.60}; choose from {', '.join(choices)}{advice}")
