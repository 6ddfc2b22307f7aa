"""The specs that `onceward check` covers, each with the product's adapters."""

from onceward.adapters import agent, authority, driver
from onceward.tooling.audit.store import audit

_AGENT = agent.pair(lambda backend: audit(backend).disagreement)
PAIRS = {it.spec.name: it for it in (authority.PAIR, driver.PAIR, _AGENT)}
SPECS = [it.spec for it in PAIRS.values()]
HEADLINES = {
    "CAS-1": "single winner",
    "PERMIT-1": "single-use permits",
    "JOURNAL-1": "completed is absorbing",
    "CARRY-1": "exactly-once carry-over",
    "FOCUS-1": "focus moves only on commit",
}


def specs_that_notice(file: str) -> list[str]:
    """Those whose verdict can depend on this file of the package. Leaving the others out saves time."""
    folder, part, *_ = file.split("/")
    noticing = [part] if folder == "model" else [part, "agent"]  # An agent runs on the whole kernel.
    return [name for name in PAIRS if name in noticing or part not in PAIRS]
