"""A step as far as it concerns the store and the writer who takes it."""

from typing import NoReturn

from onceward.model.authority.step import Step


class CloseUp(Step):
    __slots__ = ()

    @classmethod
    def of_step(cls, step: Step) -> "CloseUp":
        return tuple.__new__(cls, (None, step.action, step.answer, None) + step[4:])  # noqa: RUF005

    @property
    def before(self) -> NoReturn:
        raise LookupError("a close-up leaves the other writers out")

    after = before
