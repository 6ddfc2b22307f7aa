import atexit
import gc
import os
import sys
from io import TextIOWrapper

from onceward.cli.operating.commands import COMMANDS

INTERRUPTED = 130


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # A terminal that lacks a character shows its escape.
        sys.stdout.reconfigure(errors="backslashreplace")
    name, *words = sys.argv[1:] or [""]
    if (command := COMMANDS.get(name)) is None:
        # Loading a model makes many objects, and few are garbage. Nor need they be collected at the end.
        gc.set_threshold(50_000)
        atexit.register(gc.freeze)
        from onceward.cli import app

        app.main()
        return
    try:
        command.run(**command.parse(words))
        sys.stdout.flush()
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except BrokenPipeError:
        os._exit(1)  # An ordinary exit would flush, and complain again.


if __name__ == "__main__":
    main()
