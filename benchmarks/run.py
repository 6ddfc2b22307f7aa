"""Runs the benchmarks, and puts the tables of each between its markers in docs/performance.md."""

import argparse
import re
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
PAGE = FOLDER.parent / "docs/performance.md"


def tables_of(script):
    """They are shown as they come. None if it fails."""
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE, text=True) as process:
        lines = []
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    return None if process.returncode else "".join(lines).strip()


def put(name, tables):
    place = re.compile(rf"(?<=^<!-- {name} -->\n).*?(?=^<!-- /{name} -->$)", re.DOTALL | re.MULTILINE)
    text, found = place.subn(lambda _: f"\n{tables}\n\n", PAGE.read_text(encoding="utf-8"))
    if found != 1:
        sys.exit(f"{PAGE} needs one pair of lines <!-- {name} --> and <!-- /{name} -->")
    PAGE.write_text(text, encoding="utf-8")


def main():
    scripts = {it.stem.removeprefix("bench_"): it for it in sorted(FOLDER.glob("bench_*.py"))}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help=f"only these, of {', '.join(scripts)}")
    names = parser.parse_args().names or list(scripts)
    if unknown := [it for it in names if it not in scripts]:
        parser.error(f"there is no benchmark {unknown[0]!r}; choose from {', '.join(scripts)}")
    failed = []
    for name in names:
        began = time.monotonic()
        if tables := tables_of(scripts[name]):
            put(name, tables)
        else:
            failed.append(name)
        print(f"\n{scripts[name].name} took {time.monotonic() - began:.0f} s.", flush=True)
    if failed:
        sys.exit(f"These failed or measured nothing, and keep their old tables: {', '.join(failed)}")


if __name__ == "__main__":
    main()
