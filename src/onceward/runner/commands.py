"""The operator's commands, as an error or a report suggests them."""

import json
import shlex


def command(verb: str, run_id: str, call: str | None = None, *options: str) -> str:
    """Ready to paste into a shell, whatever the ids hold."""
    names = [run_id] if call is None else [run_id, call]
    looks_like_an_option = any(name.startswith("-") for name in names)
    words = [*options, "--", *names] if looks_like_an_option else [*names, *options]
    return shlex.join(["onceward", verb, *words])


def given(**options: object) -> list[str]:
    """The options that repeat what a person has said. What is not text is written as JSON."""
    return [
        f"--{name}={it if isinstance(it, str) else json.dumps(it, ensure_ascii=False)}"
        for name, it in options.items()
        if it not in (None, "")
    ]
