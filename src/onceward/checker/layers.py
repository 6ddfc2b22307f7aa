"""The layers that `onceward check` covers."""

from onceward.checker import agent, authority, content, driver, records

LAYERS = {
    layer.name: layer for layer in (authority.LAYER, driver.LAYER, content.LAYER, records.LAYER, agent.LAYER)
}


def layers_that_notice(file: str) -> list[str]:
    """Those whose verdict can depend on this file of the package. Leaving the others out saves time."""
    folder, part, *_ = file.split("/")
    if folder == "model":
        noticing = [part]
    else:  # An agent runs on the whole kernel, and `records` looks at the shapes of all of it.
        noticing = [part, "records", "agent", *["content"] * (part == "driver")]
    return [name for name in LAYERS if name in noticing or part not in LAYERS]
