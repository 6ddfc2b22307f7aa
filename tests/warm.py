"""Runs Python in a fork of an interpreter that has done its imports, which take longer than most commands.

The fork has its own folder, streams and exit status, and ends as any program does. For a copy of the
package, only the libraries are loaded beforehand.
"""

import gc
import os
import runpy
import signal
import subprocess
import sys
from contextlib import suppress
from functools import lru_cache
from importlib import import_module
from importlib.util import find_spec
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from tempfile import TemporaryDirectory

SECONDS_TO_GIVE_UP = 600
LIBRARIES = (
    *("asyncio", "attrs", "cattrs", "concurrent.futures.thread", "difflib", "immutables", "msgspec"),
    *("pydantic.main", "pydantic.type_adapter", "pydantic.types", "ruamel.yaml", "sqlite3"),
)
FOR_COMMANDS = (
    *LIBRARIES,
    *("concurrent.futures.process", "greenlet", "hypothesis.stateful", "icontract", "unittest.mock"),
    *("crosshair.core_and_libs", "rich.console", "rich.progress", "rich.table", "typer", "typer._adapters"),
)
OURS = (
    *("onceward.cli.app", "onceward.cli.progress", "onceward.spec.fuzzing", "onceward.spec.pool"),
    *("onceward.spec.summary", "onceward.tooling.simulation.simulator", "onceward.tooling.specs"),
)


def run_command(arguments, *, package_in, cwd):
    """As `trial.run_command`."""
    is_a_copy = package_in != Path(find_spec("onceward").origin).parent.parent
    loaded = FOR_COMMANDS if is_a_copy else (*FOR_COMMANDS, *OURS)
    return python(["-m", "onceward", *arguments], package_in=package_in, cwd=cwd, loaded=loaded)


def python(arguments, *, package_in, cwd, loaded=LIBRARIES, **variables):
    """The status, output and errors of `python -m MODULE ...` or `python -c CODE ...`."""
    environment = {**os.environ, **variables, "PYTEST_CURRENT_TEST": "", "PYTHONPATH": ""}
    if any(it.startswith("onceward") for it in loaded):
        environment["PYTHONPATH"] = str(package_in)
    server, _ = _server(loaded, frozenset(environment.items()))
    with TemporaryDirectory() as folder:
        streams = [Path(folder, it) for it in ("out", "errors")]
        server.send((arguments, str(package_in), cwd, streams))
        pid = server.recv()
        try:
            server.poll(SECONDS_TO_GIVE_UP)
        finally:
            if not server.poll():
                os.kill(pid, signal.SIGKILL)
            status = server.recv()
        return status, *(it.read_text() for it in streams)


@lru_cache(4)
def _server(loaded, environment):
    """Python and its libraries read variables as they load, so each set of those has a server."""
    ours, its = Pipe()
    with its:
        command = [sys.executable, "-P", __file__, str(its.fileno()), *loaded]
        return ours, subprocess.Popen(
            command, env=dict(environment), pass_fds=[its.fileno()], stdin=subprocess.DEVNULL
        )


def _next_request(caller):
    """Returns only in a fork."""
    with caller, suppress(EOFError, OSError):
        while True:
            request = caller.recv()
            if not (pid := os.fork()):
                return request
            caller.send(pid)
            caller.send(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    os._exit(0)


def _become(arguments, package_in, cwd, streams):
    os.chdir(cwd)
    for number, path in enumerate(streams, 1):
        with path.open("w") as file:
            os.dup2(file.fileno(), number)
    os.environ["PYTHONPATH"] = package_in
    sys.path.insert(0, package_in)
    how, what, *rest = arguments
    sys.argv = [how, *rest]
    if how == "-m":
        runpy.run_module(what, run_name="__main__", alter_sys=True)
    else:
        exec(what, {"__name__": "__main__"})


if __name__ == "__main__":
    gc.disable()
    for name in sys.argv[2:]:
        with suppress(ImportError):  # It is then loaded, or missed, by whatever needs it.
            import_module(name)
    gc.freeze()
    gc.enable()
    _become(*_next_request(Connection(int(sys.argv[1]))))
