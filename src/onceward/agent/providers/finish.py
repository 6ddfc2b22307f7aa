"""What the end of a model call means, whoever provides it. What it cost is left to the caller."""

import re

from attrs import evolve

from onceward.agent.models import ContextOverflow, ModelError, Reply

# Finish reasons, as servers spell them. Some give none. Any other, known or not, is no answer.
_ANSWERED = {"", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "end", "complete", "completed"}
_CALLED = {"tool_calls", "tool_call", "tool_use", "function_call"}
_UNFINISHED = {
    "length",
    "max_tokens",
    "max_output_tokens",
    "model_length",
    "model_context_window_exceeded",
    "pause_turn",
}


def is_good(reason: str | None) -> bool:
    return _spelling(reason) in _ANSWERED | _CALLED | _UNFINISHED


def finished(reply: Reply, reason: str | None, *, refusal: str | None = None) -> Reply:
    """The reply as a run may take it. Raises `ModelError` if it is no answer, and then no call of it runs."""
    if refusal:
        raise ModelError(f"gave a refusal: {refusal}")
    if not is_good(reason):
        raise error(f"gave no whole reply: its finish reason is {reason!r}")
    if _spelling(reason) in _CALLED and not reply.tool_calls:
        raise ModelError(f"announced tool calls that are absent (finish reason {reason!r})")
    return evolve(reply, truncated=True) if _spelling(reason) in _UNFINISHED else reply


def _spelling(reason: str | None) -> str:
    return (reason or "").strip().lower().replace("-", "_")


def error(message: str, *, status: int | None = None, code: str = "") -> ModelError:
    """A `ContextOverflow` only if a shorter prompt would mend it. `status` is HTTP's."""
    said = f"{code} {message[:_MAX_READ]}".lower()
    overflowed = (
        (status == 413 or _OVERFLOW.search(said))
        and status not in _ABOUT_THE_ACCOUNT
        and not _RATE_LIMIT.search(said)
        and not _blames_the_reply_limit(said)
    )
    return (ContextOverflow if overflowed else ModelError)(message)


_MAX_READ = 4000  # Characters.
_ABOUT_THE_ACCOUNT = (401, 402, 403, 429)
_RATE_LIMIT = re.compile(
    r"rate[ _-]?limit|throttl|quota|too many requests|please wait|\b[tr]p[md]\b"
    r"|(per[ _-]|tokens? ?/ ?)(sec|min|hour|day|month)"
)

# Servers agree on no code for an overflow, so it is told by its subject and its complaint, in either order.
_WINDOW = r"context[ _-]?(length|window|size|limit)|\bn_ctx|max(imum)?[ _](model|prompt|input|seq\w*)[ _]len"
_PROMPT = r"\b(prompt|inputs?|messages|conversation)(?![a-z\[.])"
_TOO_MUCH = r"exceed|overflow|too[ _](long|large|big|many)|(long|larg|great)er than|reached|not enough"
_OVERFLOW = re.compile(
    rf"({_WINDOW}).{{0,120}}({_TOO_MUCH})|({_TOO_MUCH}).{{0,120}}({_WINDOW})"
    r"|max(imum)? (context|prompt|input|model) (length|window|size) (is|of)|context[ _]overflow"
    r"|(exceed|overflow)\w* (the )?(\w+ )?context\b|context (is )?full"
    rf"|{_PROMPT}.{{0,40}}too[ _](long|large|big)|messages\[\d+\]\.content.{{0,20}}too long"
    rf"|{_PROMPT}.{{0,20}}(token|length).{{0,60}}(exceed|must be (<|less))|inputs` must have less than"
    r"|too[ _]many (\w+ )?tokens|(exceed\w*|over) (\w+ ){0,3}tokens? limit|token[ _]limit[ _]exceeded"
    r"|reduce the length of (the |your )?(messages|prompt|input)|range of input length"
    r"|request[ _](entity[ _]|payload[ _]|body[ _])?(too[ _]large|size exceeds)|exceeded max message tokens",
    re.DOTALL,
)

_REPLY_LIMIT = re.compile(r"max_?(new_|completion_|output_?)?tokens|(output|completion) tokens?")
_ASKED_OF_THE_REPLY = re.compile(
    r"(\d+) (?:(?:in|for) the (?:completion|output)|output tokens|`max_new_tokens)"
    r"|tokens\W* is too large: (\d+)|\d \+ (\d+) >"
)
_SIZE_OF_THE_WINDOW = re.compile(r"context length (?:is|of) (?:only )?(\d+)|(?:>|<=) (\d+)")


def _blames_the_reply_limit(said: str) -> bool:
    """A prompt and `max_tokens` share the window. If the latter takes nearly all, compacting cannot help."""
    asked, window = _ASKED_OF_THE_REPLY.search(said), _SIZE_OF_THE_WINDOW.search(said)
    if asked and window:
        return _number(asked) > 0.9 * _number(window)
    return bool(_REPLY_LIMIT.search(said)) and not re.search(_PROMPT, said)


def _number(found: re.Match[str]) -> float:
    return float(next(filter(None, found.groups())))
