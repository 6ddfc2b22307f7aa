"""`--state`, `--older-than` and `--metadata`, as an operator types them."""

import re
from collections.abc import Sequence
from typing import get_args

from attrs import evolve

from onceward.agent.metadata import parse_metadata
from onceward.agent.outcomes import State
from onceward.kernel.authority import inputs
from onceward.runner.listing import Selection, until_ms

STATES = (*get_args(State), "denied", "open", "escalated")  # With those of guarded calls and of subjects.
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_AGE = re.compile(r"(\d{1,15}(?:\.\d+)?)([smhdw])", re.ASCII)


def parse(state: str | None, older_than: str | None, metadata: Sequence[str] | None) -> Selection:
    pairs: dict[str, str] = {}
    for text in metadata or ():
        name, has_value, value = text.partition("=")
        if not has_value or pairs.setdefault(name, value) != value:
            inputs.reject("--metadata", "NAME=VALUE, once for each name", text)
    state = None if state is None else inputs.one_of("--state", state, STATES)
    return Selection(
        state, parse_metadata(pairs), until_ms(None if older_than is None else _seconds(older_than))
    )


def for_guarded_calls(wanted: Selection) -> Selection:
    """One that is unknown is shown as blocked, as a run would be."""
    return evolve(wanted, state="unknown") if wanted.state == "blocked" else wanted


def _seconds(age: str) -> float:
    if (found := _AGE.fullmatch(age)) is None:
        inputs.reject("--older-than", "a number and one of s, m, h, d and w, such as 90d", age)
    return float(found[1]) * _SECONDS[found[2]]
