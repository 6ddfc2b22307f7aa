"""How much of the kernel runs under a contract: the lines that some confirmed path goes through."""

import inspect
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from types import CodeType, FrameType
from typing import Any
from unittest.mock import patch

import crosshair.core
from crosshair.tracers import PushedModule, TracingModule

from onceward import kernel
from onceward.tooling import prove

KERNEL = Path(kernel.__file__).parent
Line = tuple[str, int]


class LinesRun(TracingModule):
    opcodes_wanted = frozenset(range(256))
    seen: set[Line] = set()

    def trace_op(self, frame: FrameType, codeobj: CodeType, opcodenum: int) -> None:
        self.seen.add((frame.f_code.co_filename, frame.f_lineno))


def lines_in_functions(code: CodeType) -> Iterator[Line]:
    if code.co_flags & inspect.CO_NEWLOCALS:
        yield from ((code.co_filename, it) for _, _, it in code.co_lines() if it and it > code.co_firstlineno)
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            yield from lines_in_functions(inner)


def main() -> None:
    attempt_call = crosshair.core.attempt_call

    def watched(*arguments: Any) -> Any:
        with PushedModule(LinesRun()):
            return attempt_call(*arguments)

    with patch.object(crosshair.core, "attempt_call", watched):
        for spec in ("authority", "driver"):
            for name, contract in prove.contracts(spec).items():
                assert prove.prove(spec, contract).complete, f"{name} is not confirmed"
    files = [compile(it.read_text(encoding="utf-8"), str(it), "exec") for it in KERNEL.rglob("*.py")]
    lines = {it for file in files for it in lines_in_functions(file)}
    total, run = Counter[str](), Counter[str]()
    for line in lines:
        folder = Path(line[0]).relative_to(KERNEL).parts[0]
        for part in ("kernel", folder):
            total[part] += 1
            run[part] += line in LinesRun.seen
    for part in ("authority", "driver", "kernel"):
        print(f"{part:10} {run[part]:5} of {total[part]:5} lines in functions, {run[part] / total[part]:.0%}")


if __name__ == "__main__":
    main()
