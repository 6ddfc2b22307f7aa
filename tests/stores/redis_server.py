"""A Redis server of our own, on a loopback port."""

import shutil
import subprocess
from contextlib import contextmanager

from stores.postgres_server import free_port
from stores.support import need, wait_until


@contextmanager
def redis_server(folder):
    """Gives its URL."""
    need(program := shutil.which("redis-server"), "Redis (Debian: apt-get install redis-server)")
    port, log = free_port(), folder / "redis.log"
    command = [program, "--bind", "127.0.0.1", "--port", str(port), "--save", "", "--logfile", log]

    with subprocess.Popen(command, cwd=folder) as server:
        try:
            wait_until(lambda: server.poll() is not None or "Ready to accept" in _text(log), "Redis")
            assert server.poll() is None, _text(log)
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()


def _text(path):
    return path.read_text() if path.exists() else ""
