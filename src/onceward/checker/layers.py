"""The layers that `onceward check` covers."""

from onceward.checker import agent, authority, driver

LAYERS = {layer.name: layer for layer in (authority.LAYER, driver.LAYER, agent.LAYER)}
