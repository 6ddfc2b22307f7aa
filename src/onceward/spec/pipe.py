"""An implementation in any language, as a program that speaks JSON lines (docs/other-languages.md)."""

import os
import select
import shlex
import subprocess
import tempfile
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any, NoReturn

import msgspec

from onceward.spec.declarations import Spec
from onceward.spec.mismatch import AdapterError
from onceward.spec.plain import action_to_plain, to_plain

TIMEOUT = 10.0  # Seconds for each reply.
MAX_REPLY = 16 * 2**20  # Bytes.
_SHOWN = 300  # Characters of what it printed.


class ProgramError(Exception):
    """The program says that the implementation failed."""


class Program:
    """Stands where an adapter's class would. One process serves every history, and is reset for each."""

    def __init__(self, spec: Spec[Any], command: str | Sequence[str], *, timeout: float = TIMEOUT):
        self._spec, self._command, self._timeout = spec, command, timeout
        self._process: _Process | None = None
        self._observes: bool | None = None
        self._lines: dict[tuple[Any, str], bytes] = {}

    def __call__(self, scope: Any = None) -> "Program":
        if self._process is None or not self._process.is_usable:
            self._process = _Process(self._command, self._timeout)
        setup = self._spec.staging.setup_of(scope) if self._spec.staging else scope
        self._process.ask("reset", _line("reset", spec=self._spec.name, scope=to_plain(setup, whole=True)))
        if self._observes is None:
            # Any reply but {} is held to be a state, so that a misspelt one is an error.
            self._observes = bool(self._process.ask("observe", _line("observe")))
        return self

    def apply(self, action: Any) -> Any:
        key = action, repr(action)  # To `==`, `Put(1)` is `Put(True)`, and may be `Get(1)`.
        if (line := self._lines.get(key)) is None:
            line = self._lines[key] = _line("apply", action=action_to_plain(action, whole=True))
        return self._member("apply", line, "answer")

    @property
    def observe(self) -> Any:
        return (lambda: self._member("observe", _line("observe"), "state")) if self._observes else None

    def _member(self, call: str, line: bytes, name: str) -> Any:
        assert self._process is not None
        if name not in (reply := self._process.ask(call, line)):
            raise AdapterError(f'program-reply: its reply to {call} has no "{name}": {reply!r:.{_SHOWN}}')
        return reply[name]


def _line(call: str, **members: object) -> bytes:
    return msgspec.json.encode({"call": call, **members}) + b"\n"


class _Process:
    def __init__(self, command: str | Sequence[str], timeout: float):
        self._timeout, self._parent, self._unread = timeout, os.getpid(), b""
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        try:
            words = shlex.split(command) if isinstance(command, str) else list(command)
            self._child = subprocess.Popen(
                words or [""], bufsize=0, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors
            )
        except (OSError, ValueError) as error:
            self._errors.close()
            raise AdapterError(f"program-not-started: cannot run {command!r}: {error}") from None
        self._stop = weakref.finalize(self, _stop, self._child, self._errors, self._parent)

    @property
    def is_usable(self) -> bool:
        return self._stop.alive and self._parent == os.getpid()

    def ask(self, call: str, line: bytes) -> dict[str, Any]:
        assert self._child.stdin is not None
        if self._unread:
            self._give_up(
                "program-reply", f"printed more than one line before {call}: {_shown(self._unread)}"
            )
        with suppress(BrokenPipeError):  # Reading will find that it has ended.
            self._child.stdin.write(line)
        text = self._read_a_line(call)
        try:
            reply = msgspec.json.decode(text, type=dict[str, Any])
        except (msgspec.DecodeError, ValueError, RecursionError):
            self._give_up(
                "program-reply", f"answered {call} with no JSON object: {_shown(text)}. Log to stderr"
            )
        if "error" in reply:
            raise ProgramError(str(reply["error"])[:_SHOWN])
        return reply

    def _read_a_line(self, call: str) -> bytes:
        assert self._child.stdout is not None
        output, deadline, chunks, size = self._child.stdout, time.monotonic() + self._timeout, [b""], 0
        while b"\n" not in chunks[-1]:
            if not select.select([output], [], [], max(deadline - time.monotonic(), 0))[0]:
                self._give_up(
                    "program-hung", f"did not answer {call} in {self._timeout:g} s. Does it flush each line?"
                )
            chunks.append(os.read(output.fileno(), 2**16))
            if not chunks[-1]:
                with suppress(subprocess.TimeoutExpired):
                    self._child.wait(1)
                self._give_up("program-died", f"ended in {call}, with status {self._child.returncode}")
            if (size := size + len(chunks[-1])) > MAX_REPLY:
                self._give_up("program-reply", f"answered {call} with a line of over {MAX_REPLY:,} bytes")
        line, _, self._unread = b"".join(chunks).partition(b"\n")
        return line

    def _give_up(self, code: str, what: str) -> NoReturn:
        size = os.fstat(self._errors.fileno()).st_size
        said = os.pread(self._errors.fileno(), 4 * _SHOWN, max(size - 4 * _SHOWN, 0)).decode(errors="replace")
        self._stop()
        raise AdapterError(
            f"{code}: the program {what}" + (f"\nIts stderr ends:\n{said.strip()}" if said else "")
        )


def _shown(printed: bytes) -> str:
    return repr(printed[:_SHOWN].decode(errors="replace"))


def _stop(child: subprocess.Popen[bytes], errors: IO[bytes], parent: int) -> None:
    if os.getpid() == parent:
        with child, errors:
            child.kill()
