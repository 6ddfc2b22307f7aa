"""Reading a server's error, whatever its shape, and keeping secrets out of the text."""

import re
from collections.abc import Iterable, Iterator

from onceward.agent.models import ModelError
from onceward.agent.providers import finish

# Only these are read: the rest of an error can quote the request, and so say anything.
_WRAPPERS = ("error", "errors", "detail", "metadata", "base_resp")
_MESSAGES = ("message", "msg", "status_msg", "raw")
_CODES = ("code", "type", "status", "error_type")
_MAX_DEPTH = 8

_SECRET = re.compile(
    r"\b(?:sk-|gsk_|AIza)[\w*.-]+"
    r"|(?P<user>://[^\s/:@]*:)[^\s/]*(?=@)"
    r"|(?P<name>[?&][\w-]*(?:key|token|secret|password)=)[^\s&\"']+"
    r"|(?P<scheme>\b(?:Bearer|Basic) )(?![a-z]+\b)[\w+/=.~-]{8,}"
)


def reported(body: object, status: int | None = None) -> ModelError:
    """`status` is None for an error inside a 200, which often gives one as its code."""
    message = ": ".join(dict.fromkeys(_under(body, _MESSAGES + _WRAPPERS))) or str(body)
    codes = [it for it in _under(body, _CODES + _WRAPPERS) if re.fullmatch(r"\w+", it)]
    problem = f"answered {status or 'with an error'}: {message}"
    status = status or next((int(it) for it in codes if re.fullmatch(r"[45]\d\d", it)), None)
    return finish.error(problem, status=status, code=" ".join(codes))


def _under(body: object, keys: tuple[str, ...], depth: int = _MAX_DEPTH) -> Iterator[str]:
    if isinstance(body, dict | list):
        for inner in (body if isinstance(body, list) else map(body.get, keys)) if depth else ():
            yield from _under(inner, keys, depth - 1)
    elif body:
        yield str(body)


def without_secrets(text: str, secrets: Iterable[str]) -> str:
    """Servers quote the key that they turn down, and SDKs a header or a URL. This text goes into the log."""
    # Piece by piece, since a line break within a secret is quoted as an escape.
    for piece in sorted({piece for secret in secrets for piece in secret.split()}, key=len, reverse=True):
        is_short = len(piece) < 8  # It may be part of an innocent word.
        text = re.sub(
            rf"(?<![\w-]){re.escape(piece)}(?![\w-])" if is_short else re.escape(piece), "[key]", text
        )
    return _SECRET.sub(r"\g<user>\g<name>\g<scheme>[key]", text)
