"""A trace in other tools' formats: Apalache's Informal Trace Format, and a Mermaid sequence diagram."""

import re
from collections.abc import Mapping, Sequence
from types import UnionType
from typing import Any, Union, get_args, get_origin, get_type_hints

from onceward.checker.differences import fields_of
from onceward.checker.layer import Layer, Scope, Step
from onceward.checker.outcomes import Row


def as_itf(title: str, layer: Layer, scope: Scope, steps: Sequence[Step]) -> dict[str, Any]:
    """The variables are the fields of the model's state."""
    states = [{"#meta": {"index": 0}, **_itf(layer.initial(scope))}]
    for index, step in enumerate(steps, 1):
        who, did, answer = layer.describe(step)
        meta = {
            "index": index,
            "action": type(step.action).__name__,
            "label": f"{who} {did}".strip(),
            "answer": answer,
        }
        states.append({"#meta": meta, **_itf(step.after)})
    meta = {"format": "ITF", "description": title, "source": f"onceward {layer.name}"}
    return {"#meta": meta, "vars": [name for name in states[0] if name != "#meta"], "states": states}


def _itf(value: Any, hint: Any = None) -> Any:
    """ITF has no null, so whatever is optional is a variant. Its content is a record, as itf-py requires."""
    if value is None:
        return {"tag": "Absent", "value": {}}
    if type(None) in get_args(hint) and get_origin(hint) in (Union, UnionType):
        present = next(it for it in get_args(hint) if it is not type(None))
        return {"tag": "Present", "value": {"value": _itf(value, present)}}
    if isinstance(value, bool | str):
        return value
    if isinstance(value, int):
        return {"#bigint": str(value)}
    if isinstance(value, Mapping):
        inner = (get_args(hint) or [None])[-1]
        return {"#map": [[_itf(key), _itf(value[key], inner)] for key in sorted(value)]}
    if (fields := fields_of(value)) is not None:
        hints = get_type_hints(type(value))
        return {name: _itf(it, hints.get(name)) for name, it in fields.items()}
    if isinstance(value, frozenset):
        return {"#set": sorted(map(_itf, value), key=repr)}
    if get_args(hint) and ... not in get_args(hint):
        return {"#tup": list(map(_itf, value, get_args(hint)))}
    return [_itf(item, (get_args(hint) or [None])[0]) for item in value]


def as_mermaid(rows: Sequence[Row], verdict: str = "") -> str:
    actors = {
        who: f"P{number}" for number, who in enumerate(dict.fromkeys(row.who for row in rows if row.who))
    }
    lines = ["sequenceDiagram", *(f"    participant {it} as {_text(who)}" for who, it in actors.items())]
    lines.append("    participant K as onceward")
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
