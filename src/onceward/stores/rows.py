"""What the backends that keep a record in each row have in common."""

from collections.abc import Sequence

from onceward.stores import errors


def page(
    log: str, where: object, rows: Sequence[tuple[int, bytes]], *, position: int, limit: int, length: int
) -> list[bytes]:
    """The records of these (position, record) rows, from a log that should hold `length`.

    The chain of digests shows a gap in the middle of a log, but not one at its end.
    """
    reached = rows[-1][0] + 1 if rows else position
    if len(rows) < limit and reached < length:
        raise errors.lost_records(log, where)
    return [record for _, record in rows]


def found(log: str, where: object, rows: Sequence[tuple[int | None, bytes | None]]) -> bytes | None:
    """Given the position of a key, if the log has that key, and the record that it was joined to."""
    position, record = rows[0] if rows else (None, None)
    if position is not None and record is None:
        raise errors.missing_record(log, where)
    return record
