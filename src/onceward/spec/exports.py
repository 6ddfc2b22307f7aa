"""A trace in other tools' formats: Apalache's Informal Trace Format, and a Mermaid sequence diagram."""

import re
from collections.abc import Mapping, Sequence
from enum import Enum
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from onceward.spec.machine import Machine
from onceward.spec.outcomes import Row
from onceward.spec.plain import action_to_plain
from onceward.spec.values import fields_of, is_record

_ABSENT = {"tag": "Absent", "value": {}}


def as_itf(title: str, machine: Machine, steps: Sequence[Any]) -> dict[str, Any]:
    """The variables are the fields of the model's state, and the `action` and `answer` that led to it."""
    initial = _variables(machine.initial())
    action, answer = (f"mbt::{it}" if it in initial else it for it in ("action", "answer"))
    states = [{"#meta": {"index": 0}, **initial, action: _ABSENT, answer: _ABSENT}]
    for index, step in enumerate(steps, 1):
        (who, did, said), kind = machine.describe(step), str(action_to_plain(step.action)["do"])
        meta = {"index": index, "action": kind, "label": f"{who} {did}".strip(), "answer": said}
        answered = _ABSENT if step.answer is None else _variant(type(step.answer).__name__, step.answer)
        states.append(
            {"#meta": meta, **_variables(step.after), action: _variant(kind, step.action), answer: answered}
        )
    meta = {"format": "ITF", "description": title, "source": f"onceward {machine.spec.name}"}
    return {"#meta": meta, "vars": [name for name in states[0] if name != "#meta"], "states": states}


def _variables(state: Any) -> dict[str, Any]:
    return dict(_itf(state)) if is_record(state) else {"state": _itf(state)}


def _variant(tag: str, value: Any) -> dict[str, Any]:
    return {"tag": tag, "value": _itf(value) if is_record(value) else {"value": _itf(value)}}


def _itf(value: Any, hint: Any = None) -> Any:
    """ITF has no null, so whatever is optional is a variant. Its content is a record, as itf-py requires."""
    if value is None:
        return _ABSENT
    if type(None) in get_args(hint) and get_origin(hint) in (Union, UnionType):
        present = next(it for it in get_args(hint) if it is not type(None))
        return {"tag": "Present", "value": {"value": _itf(value, present)}}
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        return {"#bigint": str(value)}
    if isinstance(value, Mapping):
        inner = (get_args(hint) or [None])[-1]
        return {"#map": [[_itf(key), _itf(value[key], inner)] for key in sorted(value, key=repr)]}
    if (fields := fields_of(value)) is not None:
        hints = _hints(type(value))
        return {name: _itf(it, hints.get(name)) for name, it in fields.items()}
    if isinstance(value, frozenset):
        return {"#set": sorted(map(_itf, value), key=repr)}
    if not isinstance(value, tuple):
        return {"#unserializable": repr(value)}
    if get_args(hint) and ... not in get_args(hint):
        return {"#tup": list(map(_itf, value, get_args(hint)))}
    return [_itf(item, (get_args(hint) or [None])[0]) for item in value]


def _hints(kind: type) -> dict[str, Any]:
    try:
        return get_type_hints(kind)
    except NameError:  # A class that was made in a function, say.
        return {}


def as_mermaid(rows: Sequence[Row], verdict: str = "", system: str = "system") -> str:
    actors = {
        who: f"P{number}" for number, who in enumerate(dict.fromkeys(row.who for row in rows if row.who))
    }
    lines = ["sequenceDiagram", *(f"    participant {it} as {_text(who)}" for who, it in actors.items())]
    lines.append(f"    participant K as {_text(system)}")
    for row in rows:
        if row.who and row.answer:
            lines += [
                f"    {actors[row.who]}->>K: {_text(row.did)}",
                f"    K-->>{actors[row.who]}: {_text(row.answer)}",
            ]
        else:
            note = ": ".join(filter(None, (row.did, row.answer)))
            lines.append(f"    Note over {actors.get(row.who, 'K')}: {_text(note)}")
    if verdict:
        lines.append(f"    Note over K: {_text(verdict)}")
    return "\n".join(lines) + "\n"


def _text(text: str) -> str:
    """Anything that Mermaid could take for syntax or markup becomes an entity code."""
    return re.sub(r"[^\w ,.:()\[\]'/=-]", lambda it: f"#{ord(it[0])};", text)
