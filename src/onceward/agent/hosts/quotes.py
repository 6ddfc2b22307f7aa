"""An earlier run's text in a later run's result. Only its name is stored, so erasing it leaves no copy.

The text is put in each time that a request is made (TALK-4).
"""

from collections.abc import Mapping

from onceward.agent.hosts import paging
from onceward.agent.hosts.past import Twin
from onceward.agent.hosts.pending import Pending
from onceward.agent.log import batches
from onceward.agent.log.attachments import QUOTE, Attached
from onceward.agent.log.notes import CallRef, Quote
from onceward.kernel.driver.context.memory import estimate_tokens

_EARLIER = "this same call was made earlier in this conversation"


def read(pending: Pending, call: CallRef) -> str:
    """What is stored as the result of `read_result`."""
    wanted = paging.wanted_by(call.arguments)
    if pending.past and pending.past.body(wanted.call_id) is not None:
        return _quote(pending, call, wanted.call_id, wanted.offset)
    return paging.page(pending, wanted)


def skip_repeat(pending: Pending, call: CallRef, twin: Twin) -> None:
    """TALK-3."""
    if twin.state == "completed":
        text = f"Not run again: {_EARLIER}. Its result was:\n{_quote(pending, call, twin.result, 0)}"
        batches.skip(pending.run, call, text, twin.label)
    elif twin.state == "erased":
        batches.skip(pending.run, call, f"Not run: {_EARLIER}, and what came of it has been erased.")
    else:
        text = f"Not run: {_EARLIER}, and nobody knows whether it happened. A person must find out."
        batches.skip(pending.run, call, text)


def filled_in(pending: Pending, attached: Mapping[str, Attached]) -> Mapping[str, Attached]:
    if pending.past is None:
        return attached
    quotes = {name: pending.run.noted(name, Quote) for name in attached if name.startswith(QUOTE)}
    return {**attached, **{name: Attached(quoted=_text(pending, it)) for name, it in quotes.items() if it}}


def _quote(pending: Pending, call: CallRef, name: str, offset: int) -> str:
    if pending.run.noted(QUOTE + call.id, Quote) is None:
        tokens = estimate_tokens(_text(pending, Quote(name, offset)))
        pending.run.note(Quote(name, offset, tokens), [QUOTE + call.id])
    return f'[From "{name}", which read_result reads.]'


def _text(pending: Pending, quote: Quote) -> str:
    assert pending.past is not None
    return paging.page_of(
        pending, pending.past.body(quote.name) or "", paging.Wanted(quote.name, quote.offset)
    )
