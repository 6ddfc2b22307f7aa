"""The names and values that a run is started with, and can be found by."""

from collections.abc import Mapping

from onceward.agent.log.notes import TERMS_KEY, RunConfig
from onceward.agent.log.transaction import RunTransaction
from onceward.kernel.authority import inputs

MAX_NAMES = 32


def parse_metadata(given: object) -> dict[str, str]:
    """Only strings, so that a command line can ask for any value, and 7 is no other customer than "7"."""
    pairs = {} if given is None else inputs.mapping("metadata", given)
    inputs.at_most("metadata", len(pairs), MAX_NAMES, "names")
    for name in pairs:
        if "=" in inputs.visible_identifier("each name in metadata", name):
            inputs.reject("each name in metadata", "free of '='", name)
    return {str(name): inputs.identifier(f"metadata[{name!r}]", value) for name, value in pairs.items()}


def metadata_of(run: RunTransaction) -> Mapping[str, str]:
    config = run.noted(TERMS_KEY, RunConfig)
    return config.metadata if config else {}
