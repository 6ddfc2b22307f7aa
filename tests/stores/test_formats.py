"""Opening stores: those of an earlier day, those that are not ours, and those that are not there."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from onceward import Kernel, StoreError
from onceward.stores.urls import open_backend
from onceward.tooling.audit.store import audit
from stores.make_samples import SAMPLES
from stores.postgres_server import execute
from stores.support import contents, do, echo, perform, started, work


def kind_of(url):
    return url.partition(":")[0]


def path_of(url):
    return Path("/", url.partition("://")[2].lstrip("/"))


def sql(url, statement):
    if kind_of(url) == "postgresql":
        return execute(url, statement)
    with closing(sqlite3.connect(path_of(url))) as db:
        return db.executescript(statement) and None


def everything_in(url):
    if kind_of(url) != "postgresql":
        return contents(path_of(url).parent)
    tables = sql(
        url, "SELECT schemaname || '.' || tablename FROM pg_tables WHERE schemaname IN ('onceward', 'public')"
    )
    return {table: sql(url, f"TABLE {table}") for (table,) in tables}


def is_refused_untouched(url, code, **options):
    before = everything_in(url)
    with pytest.raises(StoreError, match=code):
        Kernel.open(url, **options)
    return everything_in(url) == before


def test_a_committed_sample_opens_and_goes_on(durable_url):
    kind, ran = kind_of(durable_url), []
    if kind == "postgresql":
        sql(durable_url, (SAMPLES / "postgresql.sql").read_text())
    else:
        (shutil.copytree if kind == "file" else shutil.copy)(SAMPLES / kind, path_of(durable_url))
    facts = json.loads((SAMPLES / f"{kind}.json").read_text())
    with Kernel.open(durable_url, create=False, executor=lambda it: ran.append(it.id) or echo(it)) as kernel:
        status = kernel.status("s")
        assert (status.revision, status.used["commands"]) == (facts["revision"], 2)
        assert (status.effects["in doubt"].status, status.effects["in doubt"].payload) == (
            "unknown",
            {"cents": 900},
        )
        assert kernel.run(work("second"), facts["permit"]).operation_receipt.revision == facts["revision"]
        assert do(kernel, "decide", node="b", effect_id="in doubt", happened=True).outcome == "advanced"
        assert [perform(kernel, it).values for it in ("first", "new")] == [{"first": "first"}, {"new": "new"}]
    assert ran == ["new"]
    with closing(open_backend(durable_url)) as backend:
        assert audit(backend).disagreement is None


def test_a_newer_store_is_refused_untouched(durable_url):
    started(durable_url).close()
    match kind_of(durable_url):
        case "file":
            (path_of(durable_url) / "onceward.json").write_text('{"onceward_format": 3, "keys": []}')
        case "sqlite":
            sql(durable_url, "PRAGMA user_version = 3")
        case "postgresql":
            sql(
                durable_url,
                "UPDATE onceward.store SET onceward_format = 3;"
                "ALTER TABLE onceward.store DROP permit_key CASCADE",
            )
    assert is_refused_untouched(durable_url, "store-too-new: .* has format 3; upgrade onceward")


def test_someone_elses_data_is_refused_untouched(durable_url):
    match kind_of(durable_url):
        case "file":
            path_of(durable_url).mkdir()
            (path_of(durable_url) / "thesis.txt").write_text("Chapter 1")
        case "sqlite":
            sql(durable_url, "CREATE TABLE records (title)")
        case "postgresql":
            sql(durable_url, "CREATE SCHEMA onceward; CREATE TABLE onceward.store (address text)")
    assert is_refused_untouched(durable_url, "store-foreign")


def test_so_is_a_file_of_text(local_url):
    path_of(local_url).write_text("Chapter 1\n" * 100)
    assert is_refused_untouched(local_url, "store-foreign")


def test_a_store_that_lost_its_permit_key_is_not_given_another(durable_url):
    started(durable_url).close()
    if kind_of(durable_url) == "file":
        (path_of(durable_url) / "onceward.json").unlink()
    else:
        sql(
            durable_url,
            "DELETE FROM " + ("secrets" if kind_of(durable_url) == "sqlite" else "onceward.store"),
        )
    assert is_refused_untouched(durable_url, "store-corrupted: .* has lost its permit key")


def test_a_store_that_is_not_there_is_made_only_if_asked(durable_url):
    assert is_refused_untouched(durable_url, "store-not-found", create=False)


def test_every_file_is_private_whatever_the_umask(local_url, tmp_path):
    umask = os.umask(0)
    try:
        with started(local_url) as kernel:
            for number in range(130):
                perform(kernel, str(number))
            modes = {path.name: path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")}
    finally:
        os.umask(umask)
    assert {"store-wal", "checkpoint"} & modes.keys()
    assert set(modes.values()) == {0o600, 0o700}


@pytest.mark.parametrize(
    "url",
    ["file://relative", "file://host/x", "file:///", "file:///x?y=1", "file:///%00", "memory://x", "://"],
)
def test_a_malformed_url_is_named(url):
    with pytest.raises(StoreError, match="invalid-store-url"):
        Kernel.open(url)


def test_a_folder_may_be_named_as_pathlib_names_it(tmp_path):
    started((tmp_path / "my orders?").as_uri()).close()
    assert (tmp_path / "my orders?/onceward.json").exists()
    with pytest.raises(StoreError, match="No such file or directory"):
        Kernel.open((tmp_path / "no/parent").as_uri())


def test_psycopg_is_needed_only_for_its_own_urls(local_url):
    program = f"""
import sys
sys.modules["psycopg"] = None
from onceward import Kernel, StoreError
Kernel.open({local_url!r}).close()
try:
    Kernel.open("postgresql://me:secret@127.0.0.1/db")
except StoreError as error:
    print(error)"""
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    assert "`postgres` extra" in said and "secret" not in said
