"""A support chat on FastAPI: streamed, with refunds that are paid once, through the shop's MCP server.

    pip install ".[openai,mcp]" fastapi uvicorn
    python examples/shop_server.py &
    OPENAI_API_KEY=... uvicorn --app-dir examples support_service:app
    curl -N -X PUT localhost:8000/customers/7/messages/1 --json '{"text": "Refund order 12"}'

Any number of these may share a store, and be killed or redeployed at any moment. `onceward status` shows
what waits for a person. Authentication is left out: put yours in front of every route.
"""

import json
import os
from contextlib import asynccontextmanager
from decimal import Decimal
from typing import Annotated

from fastapi import Body, FastAPI, Request
from fastapi.responses import JSONResponse, StreamingResponse

from onceward import Agent, MCPTools, Refused

NEEDS_APPROVAL_ABOVE = 5_000  # Cents.

shop = MCPTools(os.environ.get("SHOP_URL", "http://127.0.0.1:8001/mcp"))
agent = Agent(
    os.environ.get("MODEL", "openai:gpt-6.1-sol"),
    [
        shop.tool("look_up", effect_class="pure"),
        shop.tool("refund", key=lambda order: order, approval=lambda cents: cents > NEEDS_APPROVAL_ABOVE),
    ],
    name="support",
    instructions="You are the support desk of a shop. Look an order up before you refund it.",
    limits={"usd": Decimal("0.50")},  # For each message.
    store=os.environ.get("ONCEWARD_STORE", "sqlite:///onceward.db"),
)


@asynccontextmanager
async def lifespan(app: FastAPI):
    # It finishes the runs that were approved, given more budget, or left by a client or a crash.
    with shop, agent:
        async with agent.serving():
            yield


app = FastAPI(lifespan=lifespan)
Field = Annotated[str, Body(embed=True)]


@app.exception_handler(Refused)
def refused(request: Request, error: Refused) -> JSONResponse:
    return JSONResponse({"code": error.code, "detail": error.detail}, status_code=409)


@app.put("/customers/{customer}/messages/{message}")
async def send(customer: int, message: int, text: Field) -> StreamingResponse:
    """The client numbers its messages, so to send one again resumes it."""
    stream = agent.astream(text, run_id=f"{customer}-{message}", thread=str(customer))
    first = await anext(stream)  # So that a refusal gets its status, before the response begins.

    async def events():
        yield f"data: {json.dumps(first.to_dict())}\n\n"
        async for event in stream:
            yield f"data: {json.dumps(event.to_dict())}\n\n"

    return StreamingResponse(events(), media_type="text/event-stream")


@app.get("/customers/{customer}/messages")
def history(customer: int) -> list[dict]:
    exchanges = agent.runs.thread(str(customer), last=50)
    return [{"said": it.prompt, "state": it.outcome.state, "answer": it.outcome.text} for it in exchanges]


@app.delete("/customers/{customer}")
def erase(customer: int) -> list[str]:
    return agent.runs.delete_thread(str(customer))


@app.get("/approvals")
def approvals() -> list[dict]:
    return [
        {"run": run, "call": call.id, "tool": call.tool, "arguments": call.arguments}
        for run in agent.runs.ids(state="waiting")
        for call in agent.runs.status(run).waiting
    ]


@app.post("/runs/{run}/calls/{call}")
def answer(run: str, call: str, by: Field, approved: Annotated[bool, Body()]) -> None:
    (agent.runs.approve if approved else agent.runs.deny)(run, call, by=by)


@app.post("/runs/{run}/limit")
def raise_limit(run: str, by: Field, usd: Annotated[Decimal, Body()]) -> None:
    agent.runs.raise_limit(run, usd=usd, by=by)
