"""examples/support_service.py in real processes, between a real MCP server and a strict OpenAI endpoint."""

import json
import multiprocessing
import os
import runpy
import signal
import socket
import threading
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest
import uvicorn

from agent.test_erasing import stored_bytes
from providers.conftest import nothing_inherited  # noqa: F401
from providers.dialects import Say
from providers.strict_server import KEY, StrictServer
from stores.conftest import postgres  # noqa: F401
from stores.support import PATIENCE, wait_until

EXAMPLES = Path(__file__).parents[2] / "examples"
ADDRESS = "12 Acacia Avenue"


def serve(path, app_of, listener):
    uvicorn.Server(uvicorn.Config(app_of(runpy.run_path(str(path))), log_level="warning")).run([listener])


@contextmanager
def running(path, app_of):
    """Forked, since the imports take seconds. Gives the process and its URL."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        process = multiprocessing.get_context("fork").Process(target=serve, args=(path, app_of, listener))
        process.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        yield process, url
    finally:
        process.kill()
        process.join()


@contextmanager
def service(path=EXAMPLES / "support_service.py"):
    with (
        running(path, lambda it: it["app"]) as (process, url),
        httpx2.Client(base_url=url, timeout=PATIENCE) as client,
    ):
        yield process, client


def send(client, customer, message, text):
    """The events of its stream."""
    reply = client.put(f"/customers/{customer}/messages/{message}", json={"text": text})
    events = [
        json.loads(it.removeprefix("data: ")) for it in reply.raise_for_status().text.split("\n\n") if it
    ]
    return [
        (it["kind"], it["text"] or (it["call"]["tool"] if it["call"] else it["outcome"]["state"]))
        for it in events
    ]


def answer_to(client, customer, message):
    def exchange():
        return client.get(f"/customers/{customer}/messages").json()[message - 1]

    wait_until(lambda: exchange()["state"] == "completed", f"an answer to message {message}")
    return exchange()["answer"]


@pytest.fixture
def model(monkeypatch):
    import fastapi, mcp.server, pydantic_ai.models.openai  # noqa: E401, F401, I001

    shop = running(EXAMPLES / "shop_server.py", lambda it: it["server"].streamable_http_app())
    with shop as (_, url), StrictServer("openai") as server:
        monkeypatch.setenv("SHOP_URL", f"{url}/mcp")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        monkeypatch.setenv("OPENAI_API_KEY", KEY)
        yield server
        server.shutdown()
    assert (server.invalid, server.script) == ([], [])


@pytest.fixture(params=["sqlite", "postgresql"])
def url(request, monkeypatch, tmp_path):
    is_local = request.param == "sqlite"
    url = (
        f"sqlite:///{tmp_path}/store/db" if is_local else request.getfixturevalue("postgres").empty_database()
    )
    (tmp_path / "store").mkdir()
    monkeypatch.setenv("ONCEWARD_STORE", url)
    return url


def test_a_customer_is_served_through_a_crash_and_a_deploy_and_is_then_erased(model, url, onceward):
    asked, killed = threading.Event(), threading.Event()

    def reply_too_late():
        asked.set()
        killed.wait(PATIENCE)
        return Say("Lost.")

    refund = Say(calls=[("c2", "refund", {"order": "12", "cents": 9_000})])
    model.script += [Say("Let me look.", [("c1", "look_up", {"order": "12"})]), Say(f"It went to {ADDRESS}.")]
    model.script += [refund, reply_too_late, Say("You have been refunded.")]
    with service() as (first, client):
        events = send(client, 7, 1, "Where is order 12?")
        texts = [it for kind, it in events if kind == "text"]
        assert len(texts) > 2 and "".join(texts) == f"Let me look.It went to {ADDRESS}."
        assert [it for it in events if it[0] != "text"] == [
            ("call", "look_up"),
            ("result", "look_up"),
            ("outcome", "completed"),
        ]
        assert send(client, 7, 2, "Refund it.")[-2:] == [("waiting", "refund"), ("outcome", "waiting")]
        assert ADDRESS in json.dumps(model.requests[-1]) and not Path("bank.txt").exists()

        (waiting,) = client.get("/approvals").json()
        onceward("approve", waiting["run"], waiting["call"], "--by", "maria")  # From this process.
        assert asked.wait(PATIENCE)
        first.kill()
        killed.set()

    with service() as (second, client):
        assert answer_to(client, 7, 2) == "You have been refunded."
        assert "by maria" in onceward("log", "7-2")
        model.script += [Say(calls=[("c1", "refund", {"order": "13", "cents": 6_000})]), Say("Done.")]
        assert send(client, 8, 1, "Refund order 13.")[-1] == ("outcome", "waiting")
        os.kill(second.pid, signal.SIGTERM)
        second.join(PATIENCE)

    source = (EXAMPLES / "support_service.py").read_text()
    Path("deployed.py").write_text(source.replace("support desk", "help desk").replace("5_000", "8_000"))
    with service("deployed.py") as (_, client):
        (waiting,) = client.get("/approvals").json()
        client.post(
            f"/runs/8-1/calls/{waiting['call']}", json={"by": "omar", "approved": True}
        ).raise_for_status()
        assert answer_to(client, 8, 1) == "Done." and "help desk" in json.dumps(model.requests[-1])

        costly = Say(calls=[("c1", "look_up", {"order": "13"})], hidden_tokens=200_000)
        model.script += [costly, refund, Say("That was refunded before.")]
        assert send(client, 8, 2, "Think hard, and refund 12.")[-1] == ("outcome", "blocked")
        assert "onceward raise-limit 8-2 usd=" in onceward("status")
        client.post("/runs/8-2/limit", json={"by": "maria", "usd": "100.10"}).raise_for_status()
        wait_until(lambda: client.get("/approvals").json(), "the spent run to go on")
        onceward("approve", "8-2")
        assert answer_to(client, 8, 2) == "That was refunded before."
        assert Path("bank.txt").read_text() == "12 9000\n13 6000\n"

        assert ADDRESS.encode() in stored_bytes(url)
        assert client.delete("/customers/7").json() == ["7-1", "7-2"]
        assert ADDRESS.encode() not in stored_bytes(url) and b"13 Acacia Avenue" in stored_bytes(url)
        assert client.put("/customers/7/messages/2", json={"text": "Refund it."}).status_code == 409
    assert onceward("audit", url, "--json")["verdict"] == "pass"
