"""The sizes that set thresholds. None changes a decision, so the simulation makes them tiny."""

from attrs import define


@define
class Sizes:
    page: int = 64  # Records that are read from a log at once.
    operation_page: int = 256  # The same, of a driver's log.
    rope_run: int = 192  # Items of a rope that one edit copies.
    cached_subjects: int = 1024
    subject_checkpoint: int = 256  # Records between two checkpoints.
    large_record: int = 64 * 1024  # Bytes of a commit that earn a checkpoint at once.
    operation_checkpoint: int = 512  # Steps of an agent between two checkpoints.
    remembered_bytes: int = 64 * 2**20  # Of the threads that an agent has read.
    effect_threads: int = 64  # For effects that run together.

    # A run's log. The first two are part of its format: whoever reads it must have the writer's.
    span: int = 128  # Keys reach the outer index a span at a time, which spares the other writes its pages.
    stride: int = 64  # Every so many records of an inner log, one can be found by its position.
    packed_from: int = 256  # Bytes of a bundle. A shorter one is stored as plain JSON.
    spans_per_checkpoint: int = 4
    kept_bundle_bytes: int = 2**17  # Of those that an open run has read, to be read again.
    kept_look_ups: int = 256

    keys_per_query: int = 500  # Older versions of SQLite take 999 parameters.
    pages_to_zero: int = 2000  # By a scrub of SQLite, before it lets other writers have a turn.

    # The file store. Its head moves when a tail this long follows it, which bounds what opening has to read.
    tail_records: int = 128
    tail_bytes: int = 2**20
    cached_logs: int = 512  # PostgreSQL's client keeps notes on as many.
    entries_to_merge: int = 2**19  # Bounds the pause and the memory that a merge of its index takes.


SIZES = Sizes()  # For the whole process.
