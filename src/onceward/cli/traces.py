"""Where a counterexample is saved."""

import re
import shlex
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onceward.cli.options import Options
    from onceward.spec.outcomes import Violation

TRACES = Path(".onceward/traces")


def save_trace(violation: "Violation | None") -> Path | None:
    if violation is None or violation.trace is None:
        return None
    return save_text(violation.trace, *violation.rules[:1])


def save_text(trace: str, *words: str) -> Path:
    """Under a name that begins with the words, and that no other trace has."""
    words = tuple(re.sub(r"[^\w-]", "_", it)[:60] for it in words)
    name = "-".join([*words, sha256(trace.encode()).hexdigest()[:8]]).lower() + ".yaml"
    try:
        TRACES.mkdir(parents=True, exist_ok=True)
        path = TRACES / name
        path.write_text(trace, encoding="utf-8")
    except OSError:  # The working directory is not ours to write in.
        path = Path(mkdtemp(prefix="onceward-")) / name
        path.write_text(trace, encoding="utf-8")
    return path


def save_as(path: Path, trace: str) -> Path:
    """Raises ValueError."""
    try:
        path.write_text(trace, encoding="utf-8")
    except OSError as error:
        raise ValueError(f"cannot write {path}: {error.strerror}") from None
    return path


def replay_command(saved: Path, options: "Options") -> str:
    return f"onceward replay {shlex.quote(str(saved))}{options.again}"
