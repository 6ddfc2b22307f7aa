"""What a model is sent back beside text, and what its calls cost in dollars."""

from decimal import Decimal

from onceward.model.promises.book import AGENTS, Breaches, promise
from onceward.model.promises.ledger import NEVER, Attempt, Ledger


def _shows_reasoning_after_a_crash(ledger: Ledger) -> bool:
    kills = [when for when, kind in ledger.disturbances if kind == "kill"]
    askings = (it for dialogue in ledger.dialogues for it in dialogue.askings)
    return any(it.entered > min(kills, default=NEVER) and len(it.given) > 2 for it in askings)


@promise(AGENTS, "a model is sent its earlier replies after a crash", _shows_reasoning_after_a_crash)
def messages_keep_what_came_with_them(ledger: Ledger) -> Breaches:
    """MODEL-1: Whenever a message is sent to a model, it has the reasoning or the images that it came with,
    and no others. A result that has lost its images to compaction says so.

    A provider refuses a history without its reasoning, and a model that lacks an image guesses.
    """
    for dialogue in ledger.dialogues:
        for asking in dialogue.askings:
            if not any(text == dialogue.prompt for text, _ in asking.given):
                yield asking.entered, "the prompt was not sent"
            for text, attached in asking.given:
                origin, _, remark = text.partition("\n[")
                if attached != dialogue.attached.get(origin, []) and not (remark and attached == []):
                    yield asking.entered, f"{origin!r:.40} was sent with {attached!r:.80}"


def _billed(askings: list[Attempt]) -> Decimal:
    return sum((Decimal(it.cost.get("usd", 0)) for it in askings), Decimal(0))


@promise(
    AGENTS,
    "a limit in dollars stops a run, after a reply that had no price",
    lambda ledger: any(it.code == "budget-exhausted" and it.unpriced for it in ledger.dialogues),
)
def dollars_are_counted(ledger: Ledger) -> Breaches:
    """MODEL-2: A run is charged exactly the dollars that its model billed, for refusals too, but for those
    that died with a worker. Under a limit no call starts once it is used up, and a reply that has no price
    is never acted on.

    A limit that some calls pass by for free limits nothing.
    """
    for dialogue in ledger.dialogues:
        sure = [it for it in dialogue.askings if it.is_recorded]
        sums = {_billed(sure)}
        for it in dialogue.askings:
            if it.how and it.may_be_lost:
                sums |= {total + _billed([it]) for total in sums}
        if dialogue.used is not None and dialogue.used not in sums:
            yield NEVER, f"{dialogue.used} usd were charged, but the world billed {min(sums)} to {max(sums)}"
        if dialogue.limit is None:
            continue
        for asking in dialogue.askings:
            if _billed([it for it in sure if it.left < asking.entered]) >= dialogue.limit:
                yield asking.entered, "a model was asked with its limit in dollars used up"
            if any(text in dialogue.unpriced for text, _ in asking.given):
                yield asking.entered, "a run went on from a reply that had no price"
