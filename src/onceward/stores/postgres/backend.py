"""Logs in the tables of the schema `onceward`. Each read and each append is one statement."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from functools import partial

from onceward.kernel.errors import StoreError
from onceward.stores import errors, rows
from onceward.stores.backend import FORMAT
from onceward.stores.index import IndexEntry, Query, kind_of
from onceward.stores.postgres import erasing, schema
from onceward.stores.postgres.appending import Appender
from onceward.stores.postgres.erasing import ERASED
from onceward.stores.postgres.glancing import Glancer
from onceward.stores.postgres.names import key_ids, log_id
from onceward.stores.postgres.owners import AdvisoryOwners
from onceward.stores.postgres.server import Server
from onceward.stores.postgres.session import ConnectionLostError, Parameters, Session
from onceward.stores.postgres.standby import Standby

logger = logging.getLogger(__name__)

_READ = """
    SELECT permit_key, current_setting('synchronous_standby_names') <> '', length, position, record
    FROM onceward.store LEFT JOIN onceward.logs ON log = $1 LEFT JOIN LATERAL (
        SELECT position, record FROM onceward.records
        WHERE log = $1 AND position >= $2::bigint AND length > $2::bigint ORDER BY position LIMIT $3::bigint
    ) AS page ON true"""
_FIND = """
    SELECT length, position, (SELECT record FROM onceward.records WHERE log = $1 AND position = last.position)
    FROM onceward.logs LEFT JOIN (
        SELECT position FROM onceward.keys WHERE key = $2 AND position < $3::bigint
        ORDER BY position DESC LIMIT 1
    ) AS last ON true WHERE log = $1"""
# The row's lock makes it wait for an erasure, and an erasure for it.
_SAVE = f"""
    INSERT INTO onceward.checkpoints
    SELECT log, $2, {FORMAT} FROM onceward.logs WHERE log = $1 AND length <> {ERASED} FOR SHARE
    ON CONFLICT (log) DO UPDATE SET checkpoint = excluded.checkpoint"""
_SEARCH = f"""
    SELECT found.* FROM unnest(string_to_array($3::text, ',')) AS wanted, LATERAL (
        SELECT name, state, since, owner FROM {{}} WHERE {schema.KIND} = $1 AND state = wanted
        AND since <= $4::bigint AND substring(name FOR length($2::bytea)) = $2
        ORDER BY since DESC LIMIT $5::bigint
    ) AS found"""
_SEARCH_BY_STATE = _SEARCH.format("onceward.logs")
_SEARCH_BY_LABEL = f"""
    WITH labelled AS MATERIALIZED (SELECT * FROM onceward.logs WHERE labels @> string_to_array($6::text, ','))
    {_SEARCH.format("labelled")}"""


def _words(words: Iterable[str]) -> bytes:
    return ",".join(words).encode()


class PostgresBackend(AdvisoryOwners):
    def __init__(self, url: str, *, create: bool, lock_timeout: float):
        super().__init__(Server(url, lock_timeout))
        try:
            self.permit_key = self._server.use(partial(self._open, create=create))
        except BaseException:
            self.close()
            raise
        self._standby = Standby(self._server)
        self._appender = Appender(self._server, self._standby, self.permit_key)
        self._glancer = Glancer(self._server, self.permit_key)

    def _open(self, session: Session, *, create: bool) -> bytes:
        """It connects only once, so that a wrong address or password is reported at once."""
        if session.socket is not None:
            with suppress(ConnectionLostError):  # Another backend left it open, and it may have been cut.
                session.run("SELECT")
        if schema.needed(session):
            if not create:
                raise errors.not_found(self._server)
            schema.make(session)
        self._format = schema.format_of(session)
        if session.run("SHOW fsync")[0][0] != "on":
            logger.warning(
                "%s runs with fsync off, so a power cut can lose acknowledged writes", self._server
            )
        return bytes(session.run("SELECT permit_key FROM onceward.store")[0][0])

    def migrate(self) -> None:
        if self._format < FORMAT:
            try:
                self._server.run_alone(schema.migrate)
            except StoreError as error:
                if error.code != "store-read-only":
                    raise
                advice = f"run `onceward migrate` as the owner of its tables, to bring it to format {FORMAT}"
                raise StoreError(error.code, f"{error.detail}; {advice}") from None
            self._format = FORMAT

    def _is_up_to_date(self) -> bool:
        if self._format < FORMAT:
            self._format = self._server.repeat(schema.format_of)  # Someone else may have migrated it.
        return self._format == FORMAT

    def append(
        self, log: str, position: int, record: bytes, keys: Sequence[str], entry: IndexEntry | None = None
    ) -> bool:
        self.migrate()
        return self._appender.append(log, position, record, keys, entry)

    def read(self, log: str, position: int, limit: int) -> Sequence[bytes] | None:
        if not (found := self._server.run(_READ, [log_id(log), position, limit])):
            raise errors.lost_key(self._server)
        permit_key, has_standby, length, _, _ = found[0]
        if permit_key != self.permit_key:
            raise StoreError(
                "store-not-found", f"the store at {self._server} was replaced by another after it was opened"
            )
        if length is None:
            return None
        if length == ERASED:
            raise errors.Erased(log)
        if has_standby:
            self._standby.vouch_for(log, length)
        page = sorted(row[3:] for row in found if row[3] is not None)
        return rows.page(log, self._server, page, position=position, limit=limit, length=length)

    def find(self, log: str, key: str, before: int) -> bytes | None:
        found = self._server.run(_FIND, [log_id(log), *key_ids(log, [key]), before])
        if found and found[0][0] == ERASED:
            raise errors.Erased(log)
        return rows.found(log, self._server, [it[1:] for it in found])

    def has_nothing_new(self, log: str, length: int, keys: Sequence[str]) -> bool:
        return self._glancer.has_nothing_new(log, length, keys)

    def logs(self) -> Sequence[str]:
        names = self._server.run(f"SELECT name FROM onceward.logs WHERE length <> {ERASED}")
        return sorted(name.decode() for (name,) in names)

    def search(self, query: Query) -> Mapping[str, IndexEntry] | None:
        if not self._is_up_to_date():
            return None
        prefix, states, labels, *bounds = query
        values: Parameters = [kind_of(prefix).encode(), prefix.encode(), _words(states), *bounds]
        statement = (_SEARCH_BY_LABEL, [*values, _words(labels)]) if labels else (_SEARCH_BY_STATE, values)
        return {name.decode(): IndexEntry(*entry) for name, *entry in self._server.run(*statement)}

    def erase(self, log: str, length: int) -> bool:
        self.migrate()
        return self._server.repeat(partial(erasing.erase, log_id(log), length))

    def blank(self, log: str, key: str) -> None:
        self.migrate()
        self._server.run(erasing.BLANK, [log_id(log), *key_ids(log, [key])])

    def scrub(self) -> None:
        if self._is_up_to_date():
            erasing.scrub(self._server)

    def save_checkpoint(self, log: str, checkpoint: bytes) -> None:
        self.migrate()
        self._server.run(_SAVE, [log_id(log), checkpoint])

    def load_checkpoint(self, log: str) -> bytes | None:
        found = self._server.run("SELECT checkpoint FROM onceward.checkpoints WHERE log = $1", [log_id(log)])
        return found[0][0] if found else None

    def turn(self, log: str) -> AbstractContextManager[object]:
        return self._server.turn(log, time.monotonic())
