"""The jobs of a process whose model reasons, sees images and bills dollars."""

from decimal import Decimal
from typing import Any

from onceward.agent.agent import Agent
from onceward.agent.images import Image
from onceward.agent.models import ModelError, Reply, Request
from onceward.agent.tools.tool import tool
from onceward.tooling.simulation.inside import system, work
from onceward.tooling.simulation.inside.runtime import RUNTIME

PROMPT, RUN_ID = "Look at these.", "r"


def _model(request: Request) -> Reply:
    shown = [
        (it.content, [it.reasoning] if it.reasoning else [image.data.decode() for image in it.images])
        for it in request.messages
    ]
    answer: tuple[int, Reply, bool] = RUNTIME.ask("asked", shown)
    number, reply, is_refused = answer
    with work.attempting(number, "refused" if is_refused else "returned"):
        RUNTIME.pause("model")
        if is_refused:
            raise ModelError("It is filtered.", tokens=reply.tokens, usd=reply.usd)
        return reply


def _camera(shot: int) -> list[object]:
    """Take a picture."""
    return [shot, *(Image(it.encode(), "image/png") for it in RUNTIME.ask("shot", shot))]


def run(limit: Decimal | None, window: int) -> dict[str, Any]:
    def agent() -> Agent:
        camera = tool(name="camera", effect_class="pure")(_camera)
        options = system.agent_options()
        return Agent(_model, [camera], limits={"usd": limit}, max_context_tokens=window, **options)

    outcome = system.kept("agent", agent).run(PROMPT, run_id=RUN_ID, images=[Image(PROMPT.encode())])
    return {"state": outcome.state, "code": outcome.code, "usd": outcome.used["usd"]}
