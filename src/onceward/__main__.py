import sys


def main() -> None:
    if sys.argv[1:2] == ["status"]:
        from onceward.cli.operating import status

        if status.show_if_plainly_asked(sys.argv[2:]):
            return
    from onceward.cli import app

    app.main()


if __name__ == "__main__":
    main()
