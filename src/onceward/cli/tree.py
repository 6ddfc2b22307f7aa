"""Makes sure that the code being checked is the code that the user is looking at."""

import os
import sys
from pathlib import Path

from onceward.cli.terminal import fail

PACKAGE = Path(__file__).parent.parent.resolve()
LINKED_FOLDERS = ("model", "kernel", "contracts", "specs")


def checkout() -> Path | None:
    here = Path.cwd()
    for folder in (here, *here.parents):
        if (folder / "src/onceward/__main__.py").is_file() and (folder / "model").is_dir():
            return folder
    return None


def enter_tree() -> Path:
    """The tree under check. Inside a checkout that is not the installed one, start again from its code."""
    root = checkout()
    if root is not None:
        for name in LINKED_FOLDERS:
            if (root / "src/onceward" / name).resolve() != (root / name).resolve():
                fail(
                    f"{root}/src/onceward/{name} is not a link to {name}/, so edits there would go unchecked"
                )
        if (root / "src/onceward").resolve() != PACKAGE:
            source = str(root / "src")
            if os.environ.get("PYTHONPATH", "").split(os.pathsep)[0] == source:
                fail(f"this is the checkout {root}, but Python imports onceward from {PACKAGE}")
            os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [source, os.environ.get("PYTHONPATH")]))
            os.execv(sys.executable, [sys.executable, "-P", "-m", "onceward", *sys.argv[1:]])
    _load()
    return root or (PACKAGE / "model").resolve().parent


def _load() -> None:
    import traceback

    try:
        import onceward.tooling.specs  # noqa: F401
    except Exception as error:
        frame = traceback.extract_tb(error.__traceback__)[-1]
        place = "" if isinstance(error, SyntaxError) else f" ({frame.filename}, line {frame.lineno})"
        fail(f"the model or the kernel does not load: {type(error).__name__}: {error}{place}")
