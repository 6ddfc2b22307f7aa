"""An episode as a file, which `onceward replay` plays again."""

import io
from typing import Any, NamedTuple

import attrs
from ruamel.yaml import YAML

from onceward.spec.plain import from_plain, to_plain
from onceward.spec.scenario import in_one_line
from onceward.tooling.simulation.drawing import SIZES_TO_DRAW
from onceward.tooling.simulation.episode import Episode
from onceward.tooling.simulation.playing import WORKLOADS

KEY = "simulate"
_MOST = 2**20  # Of any count or length. The seed and an amount may be larger.


class Saved(NamedTuple):
    title: str
    workload: str
    episode: Episode


def dump(saved: Saved) -> str:
    yaml, text = YAML(), io.StringIO()
    yaml.width, yaml.allow_unicode = 2**20, False
    fields = {name: _in_lines(it) for name, it in to_plain(saved.episode).items()}
    yaml.dump({"title": saved.title, KEY: saved.workload, **fields}, text)
    return text.getvalue()


def _in_lines(value: object) -> object:
    """A list has a line for each item."""
    return (
        [in_one_line(it) if isinstance(it, dict) else it for it in value]
        if isinstance(value, list)
        else value
    )


def is_an_episode(data: object) -> bool:
    return isinstance(data, dict) and KEY in data


def load(data: dict[str, Any]) -> Saved:
    """Raises ValueError, naming the field at fault."""
    rest = dict(data)
    title, name = str(rest.pop("title", None) or "An episode"), rest.pop(KEY)
    if not isinstance(name, str) or name not in WORKLOADS:
        raise ValueError(f"`{KEY}` must be one of {', '.join(WORKLOADS)}, not {name!r:.60}")
    episode = from_plain(rest, WORKLOADS[name].script_type)
    for size, value in episode.sizes.items():
        if size not in SIZES_TO_DRAW or value < min(SIZES_TO_DRAW[size]):
            raise ValueError(f"`sizes` has no {size} of {value}; its sizes are {', '.join(SIZES_TO_DRAW)}")
    _check_numbers(episode)
    return Saved(title, name, episode)


def _check_numbers(value: Any) -> None:
    for field in attrs.fields(type(value)):
        found = getattr(value, field.name)
        for it in found if isinstance(found, tuple) else [found]:
            if attrs.has(type(it)):
                _check_numbers(it)
            elif type(it) is int and field.name not in ("seed", "cents") and not 0 <= it <= _MOST:
                raise ValueError(f"`{field.name}` must be from 0 to {_MOST:,}, not {it}")
