"""A contract that is false for one input. `prove` passes only if CrossHair finds that input."""

from icontract import ensure


@ensure(lambda result: result != 31_337)
def false_contract(amount: int) -> int:
    return amount + 1
