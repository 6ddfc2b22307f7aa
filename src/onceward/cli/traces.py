"""Where a counterexample is saved."""

import re
from hashlib import sha256
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from onceward.spec.outcomes import Violation

TRACES = Path(".onceward/traces")


def save_trace(violation: "Violation | None") -> Path | None:
    if violation is None or violation.trace is None:
        return None
    rule = [re.sub(r"[^\w-]", "_", it)[:60] for it in violation.rules[:1]]
    name = "-".join([*rule, sha256(violation.trace.encode()).hexdigest()[:8]]).lower() + ".yaml"
    try:
        TRACES.mkdir(parents=True, exist_ok=True)
        path = TRACES / name
        path.write_text(violation.trace, encoding="utf-8")
    except OSError:  # The working directory is not ours to write in.
        path = Path(mkdtemp(prefix="onceward-")) / name
        path.write_text(violation.trace, encoding="utf-8")
    return path
