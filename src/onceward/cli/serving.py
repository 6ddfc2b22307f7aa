"""`onceward serve`."""

import logging
from typing import Annotated, Any

from typer import Argument, Option

from onceward.cli.plain import fail

EPILOG = "Exit status: 0 stopped by SIGTERM or Ctrl-C, 2 bad usage or input."
_NAMED = "FILE_OR_MODULE:NAME"


def serve(
    agent: Annotated[str, Argument(metavar=_NAMED, help="An Agent or a Workflow. Its own store is served.")],
    deps: Annotated[str | None, Option(metavar=_NAMED, help="What tools see as context.deps.")] = None,
    deps_for: Annotated[
        str | None, Option(metavar=_NAMED, help="A function that gives each run its deps.")
    ] = None,
    concurrency: Annotated[int | None, Option(help="Runs at once.", show_default="32")] = None,
    grace: Annotated[
        float | None, Option(help="Seconds for calls to finish in, as it stops.", show_default="25")
    ] = None,
) -> None:
    """Run an agent's new, answered and orphaned runs, until SIGTERM or Ctrl-C."""
    from onceward.agent.runnable import Runnable
    from onceward.kernel.errors import Refused, StoreError
    from onceward.spec.loading import LoadError, load

    options: dict[str, Any] = {"concurrency": concurrency, "grace": grace}
    try:
        if not isinstance(served := load(agent, "agent")[0], Runnable):
            fail(f"{agent} is a {type(served).__name__}, not an Agent or a Workflow")
        options |= {name: load(it, name)[0] for name, it in (("deps", deps), ("deps_for", deps_for)) if it}
        if not logging.getLogger("onceward").hasHandlers():  # The program has set up none of its own.
            logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
            logging.getLogger("onceward").setLevel(logging.INFO)
        with served:
            served.serve(**{name: it for name, it in options.items() if it is not None})
    except (LoadError, Refused, StoreError) as error:
        fail(error)
