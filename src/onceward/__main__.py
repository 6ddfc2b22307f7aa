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
