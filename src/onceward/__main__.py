import sys
from io import TextIOWrapper


def main() -> None:
    if isinstance(sys.stdout, TextIOWrapper):  # A terminal that lacks a character shows its escape.
        sys.stdout.reconfigure(errors="backslashreplace")
    if sys.argv[1:2] == ["status"]:
        from onceward.cli.operating import status

        if status.show_if_plainly_asked(sys.argv[2:]):
            return
    from onceward.cli import app

    app.main()


if __name__ == "__main__":
    main()
