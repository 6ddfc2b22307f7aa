"""What stops a check."""

import traceback
from pathlib import Path
from typing import Any, Literal

from attrs import define, field

from onceward.spec.values import Difference

# "kernel" is the implementation, whatever it is. "adapter" says nothing of it: it could not be examined.
# "product" is all of it, judged from outside by a simulation, with no model beside it.
Culprit = Literal["model", "kernel", "product", "either", "adapter"]
_ENGINE = Path(__file__).parent


@define(eq=False)
class Mismatch(Exception):
    """A step broke a rule, or model and implementation disagreed about it, or one of them raised."""

    culprit: Culprit
    rules: list[str]
    step: Any = None
    actual_step: Any = None
    differences: list[Difference] = field(factory=list)
    error: str | None = None


class AdapterError(Exception):
    """The adapter, or the program behind it, does not keep to the interface."""


class Unaccepted(str):
    """An objection to a step that the model can take, but whose input today's implementation turns down."""


def explain(error: BaseException) -> str:
    """The exception, and the last place on its way that is neither the engine's nor a library's."""
    said = f"{type(error).__name__}: {error}"
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if is_the_authors(path := Path(frame.f_code.co_filename)):
            file = path.as_posix().rpartition("/onceward/")[2] if "onceward" in path.parts else path.name
            return f"{said} (in {frame.f_code.co_name}, {file}:{line})"
    return said


def is_the_authors(path: Path) -> bool:
    if path.is_relative_to(_ENGINE) or not path.is_file():
        return False
    is_a_librarys = "site-packages" in path.parts or path.is_relative_to(Path(traceback.__file__).parent)
    return path.is_relative_to(_ENGINE.parent) or not is_a_librarys
