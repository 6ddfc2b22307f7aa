"""A loopback proxy in front of PostgreSQL, which breaks a connection at a chosen message."""

import select
import socket
import threading
from contextlib import suppress

from stores.support import PATIENCE


class Wire:
    def __init__(self, server_port):
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._plan = None
        self.is_down = False
        self._links = []
        self.requests = 0
        self.breaks = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def break_at(self, marker, how, then=lambda: None):
        """At the next request with `marker` in it, lose the `request` or the `reply`, or `delay` it."""
        self._plan = marker, how, then

    def sever(self):
        """Break every connection, and take no more until `is_down` is cleared."""
        self.is_down = True
        for link in self._links:
            with suppress(OSError):
                link.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._carry, args=self._listener.accept()[:1], daemon=True).start()

    def _carry(self, client):
        with suppress(OSError), client, socket.create_connection(("127.0.0.1", self._server_port)) as server:
            self._links.append(client)
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while not self.is_down and (ready := select.select([client, server], [], [], PATIENCE)[0]):
                if not (data := ready[0].recv(1 << 16)):
                    return
                if ready[0] is client:
                    self.requests += 1
                    if self._plan and self._plan[0] in data:
                        self._break(client, server, data)
                        return
                (server if ready[0] is client else client).sendall(data)

    def _break(self, client, server, request):
        (_, how, then), self._plan = self._plan, None
        if how == "delay":
            client.shutdown(socket.SHUT_RDWR)
            then()
        if how != "request":
            server.sendall(request)
            replies = b""
            while not replies.endswith(b"Z\0\0\0\5I") and (
                more := server.recv(1 << 16)
            ):  # Ready: it is committed.
                replies += more
        if how != "delay":
            then()
        self.breaks += 1

    def close(self):
        self.sever()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
