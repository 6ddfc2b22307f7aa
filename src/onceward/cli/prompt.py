"""The commands of `onceward step`. At a terminal a mistake is pointed out, and on a pipe it ends the walk."""

import shlex
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from onceward.cli.sources import Source
from onceward.cli.terminal import BAD_INPUT, EXIT_STATUS, printable
from onceward.cli.traces import save_as, save_text
from onceward.spec import answers, refusals
from onceward.spec.by_hand import HandWalk
from onceward.spec.expressions import Expression
from onceward.spec.mismatch import Mismatch, explain
from onceward.spec.outcomes import row_of
from onceward.spec.scenario import ScenarioError
from onceward.spec.values import show_named
from onceward.spec.vocabulary import Vocabulary, at_the_start

HELP = {
    "NUMBER, or WORDS": "take that choice, or the only one that has those words",
    "{do: ...}": "take a step as a scenario writes it",
    "undo [COUNT]": "go back",
    "why [STEP]": "see the guard behind the last answer, or that step's",
    "list": "see the choices",
    "trace": "see the steps so far",
    "state": "see the whole state",
    "print EXPR": "see its value on the last step, with the names of `onceward find --names`",
    "save FILE": "save the walk as a scenario; `save! FILE` overwrites",
    "quit": "end the walk, as Ctrl-D does",
}


class Prompt:
    def __init__(self, walk: HandWalk, source: Source, *, is_a_terminal: bool):
        self._walk, self._source, self._is_a_terminal = walk, source, is_a_terminal
        self._display, self._machine = source.display(), walk.machine
        self._kept = walk.actions  # As they last stood in a file.
        self._commands: dict[str, Callable[[str], None]] = {
            **dict.fromkeys(("undo", "u"), self._undo),
            **dict.fromkeys(("print", "p"), self._print),
            **dict.fromkeys(("help", "?"), lambda _: self._help()),
            "why": self._why,
            "list": lambda _: self._list(),
            "trace": lambda _: self._trace(),
            "state": lambda _: answers.show_state(self._display, self._walk.state),
            "save": self._save,
            "save!": lambda name: self._save(name, overwrites=True),
        }

    def run(self, save: Path | None) -> int:
        """Returns the exit status."""
        machine, status = self._machine, 0
        place = f", scope {machine.name}" * bool(machine.spec.scopes) + f": {machine.bounds}" * bool(
            machine.bounds
        )
        self._display.say(f"{machine.spec.name}{place}", "bold")
        self._display.say("Type a number to take a step, or `help`.\n" if self._is_a_terminal else "")
        if self._walk.actions or self._walk.violation:
            self._trace()
        self._offer()
        for number, line in enumerate(self._lines(), 1):
            if (line := line.strip()) in ("quit", "q", "exit"):
                break
            if problem := self._obey(line):
                where = "" if self._is_a_terminal else f"line {number}: "
                print(f"error: {where}{printable(problem)}", file=sys.stderr)
                if not self._is_a_terminal:  # The lines that follow were written for another state.
                    status = BAD_INPUT
                    break
        if not self._is_a_terminal:
            self._list()
        return self._finish(save, status)

    def _lines(self) -> Iterator[str]:
        if not self._is_a_terminal:
            lines = sys.stdin.buffer if sys.stdin else ()
            yield from (it.decode("utf-8-sig", "replace") for it in lines)
            return
        with suppress(ImportError):
            import readline  # noqa: F401  It gives `input` line editing and history.
        while True:
            try:
                yield input(f"step {len(self._walk.actions) + 1}> ")
            except (EOFError, KeyboardInterrupt):
                print()
                return

    def _obey(self, line: str) -> str | None:
        """Returns what was wrong with it."""
        word, _, rest = line.partition(" ")
        try:
            if word in self._commands:
                self._commands[word](rest.strip())
            elif line and not line.startswith("#"):
                self._walk.take(line)
                self._show_last()
                self._offer()
        except (ScenarioError, ValueError) as error:
            return str(error)
        except Mismatch as mismatch:
            return f"the model failed: {mismatch.error}"
        return None

    def _finish(self, save: Path | None, status: int) -> int:
        walk = self._walk
        try:
            if save and not status:
                self._saved(save_as(save, walk.trace))
        except (ScenarioError, ValueError) as error:
            print(f"error: {printable(error)}", file=sys.stderr)
            status = BAD_INPUT
        if walk.actions and walk.actions != self._kept:
            self._saved(save_text(walk.trace, "walk"))
        if walk.violation and not status:
            return BAD_INPUT if walk.violation.culprit == "adapter" else EXIT_STATUS["violation"]
        return status

    def _show_last(self) -> None:
        if self._walk.violation:
            self._trace()
            return
        number, step = len(self._walk.steps), self._walk.steps[-1]
        answers.show_step(self._display, number, row_of(self._machine, step))
        for reason in refusals.reasons(self._machine, [step]).values():
            self._display.say(reason)
        self._display.say()

    def _help(self) -> None:
        self._display.table(["type", "to"], [[command, does] for command, does in HELP.items()])

    def _offer(self) -> None:
        if self._is_a_terminal:
            self._list()

    def _list(self) -> None:
        rows: list[list[object]] = [[at, *it[1:]] for at, it in enumerate(self._walk.choices(), 1)]
        self._display.table(["choice", "who", "does", "the model would answer"], rows)
        if not (rows or self._walk.violation):
            self._display.say("No action is enabled.\n")

    def _trace(self) -> None:
        walk = self._walk
        if walk.violation:
            pair = next(it for it in self._source.pairs() if it.spec.name == self._machine.spec.name)
            self._display.violation(walk.violation, pair)
        else:
            answers.show_steps(self._display, self._machine, walk.steps)

    def _undo(self, count: str) -> None:
        self._walk.undo(_number("undo", count) if count else 1)
        at = len(self._walk.actions)
        self._display.say(f"Back to just after step {at}.\n" if at else "Back at the start.\n")
        self._offer()

    def _why(self, number: str) -> None:
        steps = self._walk.steps
        if not 1 <= (at := _number("why", number) if number else len(steps)) <= len(steps):
            raise ValueError(f"there is no step {at}" if at else "no step has been taken")
        self._display.say("\n".join(refusals.why(self._machine, steps[at - 1]).lines(f"Step {at}")) + "\n")

    def _print(self, text: str) -> None:
        expression, machine = Expression(text), self._machine
        read = Vocabulary([machine]).reader(expression)
        try:
            last = self._walk.steps[-1] if self._walk.steps else at_the_start(machine)
            value = expression.value(read(last, machine.scope))
        except Exception as error:
            raise ValueError(explain(error)) from None
        if mistake := expression.mistake():
            raise ValueError(mistake.replace("on any step", "here"))
        self._display.say(f"{text} = {show_named(value)}\n")

    def _save(self, name: str, *, overwrites: bool = False) -> None:
        if not name:
            raise ValueError("say where: save FILE")
        if (path := Path(name).expanduser()).exists() and not overwrites:
            raise ValueError(f"{path} is already there; `save! {name}` overwrites it")
        self._saved(save_as(path, self._walk.trace))

    def _saved(self, path: Path) -> None:
        self._kept = self._walk.actions
        self._display.say(
            f"Saved. Run it with: onceward scenario {shlex.quote(str(path))}{self._source.options}"
        )


def _number(command: str, text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 10):
        raise ValueError(f"`{command}` takes a number, not {text!r:.60}")
    return int(text)
