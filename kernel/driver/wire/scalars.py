"""The base of every wire shape, and the constrained scalars they share."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

MAX_ID_BYTES = 256


def _decimal_up_to(limit: int) -> str:
    digits = str(limit)
    same_length = [
        f"{digits[:place]}[0-{int(digit) - 1}][0-9]{{{len(digits) - place - 1}}}"
        for place, digit in enumerate(digits)
        if place and digit != "0"
    ]
    return "|".join(["0", f"[1-9][0-9]{{0,{len(digits) - 2}}}", *same_length, digits])


# Python's `$` also matches before a final newline, hence the lookahead.
ID_PATTERN = r"^[^\x00-\x1f\x7f-\x9f]+$(?!\n)"
U64_PATTERN = rf"^(?:{_decimal_up_to(2**64 - 1)})$(?!\n)"

Id = Annotated[str, Meta(pattern=ID_PATTERN, max_length=MAX_ID_BYTES)]
U64 = Annotated[str, Meta(pattern=U64_PATTERN)]
Count = Annotated[int, Meta(ge=0, le=2**32 - 1)]

EffectKind = Literal[
    "call_provider",
    "execute_tools",
    "request_approval",
    "spawn_tasks",
    "preempt_tasks",
    "persist_memory",
    "query_memory",
    "archive_page_out",
    "load_payload",
    "evaluate_milestone",
]
Action = Literal["allow", "deny", "ask_user"]
CancelReason = Literal["user", "deadline", "lease_lost", "host_shutdown"]
MemoryKind = Literal["user", "feedback", "project", "reference"]
RootKind = Literal["agent", "workflow"]
Termination = Literal["completed", "max_turns", "token_budget", "deadline", "context_overflow", "no_progress"]
Urgency = Literal["low", "normal", "high", "critical"]


class Shape(Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    """Immutable, closed to unknown fields, and written without the fields that hold their default.

    A shape is a tree, so the cycle collector is spared it: scanning a long history would slow every input.
    """


class Variant(Shape, frozen=True, tag_field="kind"):
    """A member of a union that is told apart by `kind`."""

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)
