import os
import socket

import pytest

from providers.strict_server import StrictServer


@pytest.fixture(autouse=True)
def nothing_inherited(monkeypatch, tmp_path):
    """No key, endpoint, profile or proxy of whoever runs the tests reaches a client."""
    for name in list(os.environ):
        if name.startswith(
            ("OPENAI_", "ANTHROPIC_", "GOOGLE_", "GEMINI_", "OLLAMA_")
        ) or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("ANTHROPIC_CONFIG_DIR", str(tmp_path))
    resolve = socket.getaddrinfo

    def only_loopback(host, *arguments, **options):
        assert host in ("127.0.0.1", b"127.0.0.1"), f"a test looked up {host}"
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", only_loopback)


@pytest.fixture(params=["openai", "anthropic"])
def server(request):
    with StrictServer(request.param) as server:
        yield server
        server.shutdown()
    assert server.invalid == []
