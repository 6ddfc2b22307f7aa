"""Whether a log has anything new, in one query for all the threads that are asking.

Nothing is remembered, and a group is closed before it is sent. So no answer is older than its question.
"""

from collections.abc import Sequence

from onceward.stores.postgres.names import key_ids, log_id
from onceward.stores.postgres.server import Server
from onceward.stores.postgres.session import BYTEA, array

Glance = tuple[bytes, int, set[bytes]]  # A log, the length that it should have, and keys that it should not.

_WHAT_THERE_IS = """
    SELECT log, length FROM onceward.logs WHERE log = ANY($1::bytea[])
    UNION ALL SELECT key, NULL FROM onceward.keys WHERE key = ANY($2::bytea[])
    UNION ALL SELECT permit_key, NULL FROM onceward.store"""
# What most permits ask. Without arrays it is a third cheaper.
_FOR_ONE_KEY = """
    SELECT (SELECT permit_key FROM onceward.store) FROM onceward.logs
    WHERE log = $1 AND length = $2::bigint AND NOT EXISTS (SELECT FROM onceward.keys WHERE key = $3)"""


class Glancer:
    def __init__(self, server: Server, permit_key: bytes):
        self._server, self._permit_key = server, permit_key
        self._groups = server.groups("glance", permit_key)

    def has_nothing_new(self, log: str, length: int, keys: Sequence[str]) -> bool:
        glance = log_id(log), length, key_ids(log, keys)
        if self._server.may_share():
            return self._groups.ask(glance, self._alone, self._together)
        return self._alone(glance)

    def _alone(self, glance: Glance) -> bool:
        log, length, keys = glance
        if len(keys) > 1:
            return self._together([glance])[0]
        return self._server.run(_FOR_ONE_KEY, [log, length, b"".join(keys)]) == [(self._permit_key,)]

    def _together(self, glances: Sequence[Glance]) -> list[bool]:
        logs, every_key = [it[0] for it in glances], [key for it in glances for key in it[2]]
        found = dict(self._server.run(_WHAT_THERE_IS, [array(BYTEA, logs), array(BYTEA, every_key)]))
        return [
            self._permit_key in found and found.get(log) == length and found.keys().isdisjoint(keys)
            for log, length, keys in glances
        ]
