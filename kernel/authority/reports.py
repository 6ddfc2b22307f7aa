"""What the host says back (`Done`, `Failed`, a probe's answer, an exception), turned into a `Report`."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from attrs import frozen
from msgspec import Raw, Struct

from onceward.kernel.authority import inputs
from onceward.kernel.authority.dimensions import Amount, Amounts, parse_amounts
from onceward.kernel.authority.requests import CAUSES, Effect
from onceward.kernel.authority.state import NULL, Cause, Stored
from onceward.kernel.errors import InvalidInput

Verb = Literal["execute", "probe", "compensate"]
MAX_ERROR_LENGTH = 10_000


@frozen
class Done:
    """The effect happened. `usage` is required, though it may be empty."""

    value: Any = None
    usage: Mapping[str, Amount] | None = None
    modified_paths: Sequence[str] = ()
    advanced: bool = True


@frozen
class Failed:
    """The effect is known to have failed. If that is not known, raise instead."""

    reason: object
    usage: Mapping[str, Amount] | None = None
    cause: Cause | None = None
    modified_paths: Sequence[str] = ()


@frozen
class Happened:
    """A probe found that the effect happened, with this value."""

    value: Any = None


class Call(Struct, frozen=True):
    verb: Verb
    effect: Effect


class Report(Stored, frozen=True):
    effect_id: str
    kind: Literal[
        "done", "failed", "raised", "no-usage", "nothing-to-undo", "happened", "not-happened", "cannot-tell"
    ]
    verb: Verb = "execute"
    usage: Amounts = {}
    paths: tuple[str, ...] = ()
    advanced: bool = True
    cause: Cause | None = None
    # These two are stored in the journal entry, and left out of the record's copy of the report.
    value: Raw = NULL
    error: str | None = None


def report_of(call: Call, returned: object) -> Report:
    """Never raises: by now the effect has run, and whatever came back has to be journalled (BUDGET-3)."""
    verb, effect_id = call.verb, call.effect.work.id
    if verb == "probe":
        return _probe_report(effect_id, returned)
    if verb == "compensate" and returned is None:
        return Report(effect_id, "nothing-to-undo", verb)
    try:
        if not isinstance(returned, (Done, Failed)):
            inputs.reject("what an executor returns", "Done or Failed", returned)
        usage = parse_amounts("usage", returned.usage)
        paths = inputs.texts("modified_paths", returned.modified_paths)
        if isinstance(returned, Done):
            advanced = inputs.flag("advanced", returned.advanced)
            return Report(
                effect_id, "done", verb, usage, paths, advanced, None, *_encode_value(returned.value)
            )
        cause = None if returned.cause is None else inputs.one_of("cause", returned.cause, CAUSES)
        return Report(
            effect_id, "failed", verb, usage, paths, cause=cause, error=clipped(str(returned.reason))
        )
    except InvalidInput as error:
        return Report(effect_id, "no-usage", verb, error=clipped(error.detail))


def report_of_exception(call: Call, error: BaseException, *meant_to_be_read: type[Exception]) -> Report:
    """Any other exception's text can hold a password, so only its type is stored."""
    kind: Literal["cannot-tell", "raised"] = "cannot-tell" if call.verb == "probe" else "raised"
    text = f": {error}" if isinstance(error, meant_to_be_read) else ""
    return Report(call.effect.id, kind, call.verb, error=clipped(type(error).__name__ + text))


def _probe_report(effect_id: str, returned: object) -> Report:
    if returned is False:
        return Report(effect_id, "not-happened", "probe")
    if returned is True or isinstance(returned, Happened):
        value, error = _encode_value(getattr(returned, "value", None))
        return Report(effect_id, "happened", "probe", value=value, error=error)
    error = None if returned is None else "a probe returns True, False, Happened(value) or None"
    return Report(effect_id, "cannot-tell", "probe", error=error)


def _encode_value(value: object) -> tuple[Raw, str | None]:
    try:
        return NULL if value is None else Raw(inputs.encode_json("value", value)), None
    except InvalidInput as error:
        return NULL, clipped(error.detail)


def clipped(text: str) -> str:
    return inputs.storable_text(text[:MAX_ERROR_LENGTH])
