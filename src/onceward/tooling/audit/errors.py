"""What an audit raises at a record that does not keep the rules."""

from attrs import Factory, define

from onceward.spec.values import Difference


@define(eq=False)
class DisagreementError(Exception):
    reason: str
    rules: list[str] = Factory(list)
    differences: list[Difference] = Factory(list)
