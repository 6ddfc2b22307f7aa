"""Writes the sample stores that `test_formats` opens. From tests/: python -m stores.make_samples

Once a format has been released, its samples stay as they are: they stand for the stores that users have.
"""

import json
import shutil
from contextlib import suppress
from pathlib import Path

from onceward import Effect, Kernel
from onceward.kernel.sizes import SIZES
from stores.postgres_server import Postgres
from stores.support import NO_LIMITS, do, echo, work

SAMPLES = Path(__file__).parent / "samples"


def execute(effect):
    if effect.id == "in doubt":
        raise KeyboardInterrupt
    return echo(effect)


def fill(url, kind):
    with Kernel.open(url, executor=execute) as kernel:
        kernel.create("s", nodes={"a": NO_LIMITS, "b": {}})
        do(kernel, "start", node="a")
        for operation in (work("first"), work("second")):
            result = kernel.run(operation, permit := kernel.issue_permit("s", operation))
        with suppress(KeyboardInterrupt):
            do(kernel, "start", node="b", effects=[Effect("in doubt", "work", {"cents": 900})])
    facts = {"permit": permit.to_json(), "revision": result.revision}
    (SAMPLES / f"{kind}.json").write_text(json.dumps(facts) + "\n")


def main():
    shutil.rmtree(SAMPLES, ignore_errors=True)
    SAMPLES.mkdir()
    SIZES.tail_records = SIZES.subject_checkpoint = 4  # So that this short log has an index and a checkpoint.
    fill(f"sqlite:///{SAMPLES}/sqlite", "sqlite")
    fill(f"file://{SAMPLES.resolve()}/file", "file")
    for owners in (SAMPLES / "sqlite-owners", SAMPLES / "file/owners"):
        owners.rmdir()
    with Postgres() as server:
        fill(server.empty_database(), "postgresql")
        (SAMPLES / "postgresql.sql").write_text(server.dump())


if __name__ == "__main__":
    main()
