"""The operator's commands, as an error or a report suggests them."""

import shlex


def command(verb: str, run_id: str, call: str | None = None, *options: str) -> str:
    """Ready to paste into a shell, whatever the ids hold."""
    names = [run_id] if call is None else [run_id, call]
    looks_like_an_option = any(name.startswith("-") for name in names)
    words = [*options, "--", *names] if looks_like_an_option else [*names, *options]
    return shlex.join(["onceward", verb, *words])
