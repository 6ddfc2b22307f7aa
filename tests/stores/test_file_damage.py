"""What the file store does with each of its files missing or damaged."""

import shutil

import pytest

from onceward import Kernel, StoreError
from onceward.stores import disk
from onceward.stores.files import frames
from onceward.stores.urls import open_backend
from stores.support import NO_LIMITS, contents, echo, perform, started


class Store:
    """A closed store whose subject has done `operations` effects."""

    def __init__(self, root, operations):
        self.url, self.ran = f"file://{root}", []
        with started(self.url) as kernel:
            for number in range(operations):
                perform(kernel, f"e{number}")
            self.status = kernel.status("s")
        (self.folder,) = (root / "logs").iterdir()
        self.log = self.folder / "log"

    def open(self):
        return Kernel.open(self.url, executor=lambda effect: self.ran.append(effect.id) or echo(effect))

    def is_whole(self):
        with self.open() as kernel:
            assert kernel.status("s") == self.status
            assert [perform(kernel, it).values for it in ("e0", "new")] == [{"e0": "e0"}, {"new": "new"}]
        return self.ran == ["new"]

    def is_refused(self, code):
        before = contents(self.folder)
        with self.open() as kernel:
            for attempt in (lambda: kernel.status("s"), lambda: kernel.create("s", nodes={"a": NO_LIMITS})):
                with pytest.raises(StoreError, match=code):
                    attempt()
        return contents(self.folder) == before


@pytest.fixture
def short(tmp_path):
    return Store(tmp_path / "store", 2)


@pytest.fixture
def long(tmp_path):
    """Past a checkpoint and two moves of the head."""
    return Store(tmp_path / "store", 140)


def flip(path, offset):
    data = bytearray(path.read_bytes())
    data[offset] ^= 0x10
    path.write_bytes(data)


def test_a_missing_head_is_recovered_from_its_backup_and_rolled_forward(long, caplog):
    (long.folder / "head").unlink()
    (long.folder / "tip").unlink()
    assert long.is_whole()
    assert "rolling forward from head.bak" in caplog.text
    assert (long.folder / "head").exists()


def test_an_old_head_is_rolled_forward_too(tmp_path):
    young, old = Store(tmp_path / "young", 0), Store(tmp_path / "old", 140)
    shutil.copy(young.folder / "head", old.folder / "head.bak")
    (old.folder / "head").unlink()
    assert old.is_whole()


@pytest.mark.parametrize("lost", [("head", "head.bak"), ("log",)])
def test_without_a_head_or_a_log_nothing_is_invented(short, lost):
    for name in lost:
        (short.folder / name).unlink()
    assert short.is_refused("authority-head-not-found")
    assert short.open().subjects() == ["s"]


@pytest.mark.parametrize("data", [b"", b'00000000 {"log":"authority/s"}'])
def test_a_damaged_head_is_refused_with_the_remedy(short, data):
    (short.folder / "head").write_bytes(data)
    assert short.is_refused("head is damaged; remove it to recover from head.bak")
    (short.folder / "head").unlink()
    assert short.is_whole()


@pytest.mark.parametrize("kept", [1, frames.HEADER_SIZE - 1, frames.HEADER_SIZE, -1])
def test_a_torn_last_record_is_dropped(short, kept):
    with short.log.open("ab") as log:
        log.write(frames.encode(6, ["key"], b"x" * 5000)[:kept])
    assert short.is_whole()
    assert short.open().status("s").effects["new"].status == "completed"


def test_damage_to_any_byte_of_the_log_is_refused_even_in_the_last_record(short):
    whole = short.log.read_bytes()
    for offset in (*range(60), *range(60, len(whole), 37), len(whole) - 1):
        flip(short.log, offset)
        assert short.is_refused(r"record-corrupted: record \d of 'authority/s' is damaged")
        short.log.write_bytes(whole)


def test_damage_is_not_taken_for_a_torn_record_when_the_tip_is_lost_as_well(short):
    whole = short.log.read_bytes()
    (short.folder / "tip").unlink()
    for offset in range(0, whole.rindex(frames.MAGIC), 53):
        flip(short.log, offset)
        assert short.is_refused("record-corrupted")
        short.log.write_bytes(whole)


def test_a_log_that_lost_acknowledged_records_is_refused(short):
    whole = short.log.read_bytes()
    for size in (len(whole) - 1, whole.rindex(frames.MAGIC), 0):
        short.log.write_bytes(whole[:size])
        assert short.is_refused("authority-head-not-found")


def test_an_old_damaged_result_is_refused_and_never_run_again(long):
    flip(long.log, long.log.read_bytes().index(b'"ee0"'))
    with pytest.raises(StoreError, match="record-corrupted"):
        perform(long.open(), "e0")
    assert long.ran == []


@pytest.mark.parametrize("ruin", [bytes, lambda size: b"\xff" * size, lambda size: b"", None])
def test_a_ruined_index_is_made_again(long, ruin, caplog):
    for segment in long.folder.glob("index-*"):
        segment.write_bytes(ruin(segment.stat().st_size)) if ruin else segment.unlink()
    assert long.is_whole()
    assert caplog.text.count("indexing the log again") == 1


@pytest.mark.parametrize("name", ["checkpoint", "tip", "name", "head.bak"])
def test_damage_to_the_other_files_costs_nothing(long, name):
    flip(long.folder / name, 10)
    assert long.is_whole()


def test_one_subjects_folder_cannot_stand_in_for_anothers(short):
    started(short.url, "t").close()
    (other,) = set(short.folder.parent.iterdir()) - {short.folder}
    shutil.copytree(other, short.folder, dirs_exist_ok=True)
    assert short.is_refused("store-corrupted")


def test_any_subject_id_is_a_safe_file_name(tmp_path):
    ids = [
        "..",
        "../../out",
        "/etc/x",
        ".lock",
        "a",
        "A",
        "a/b",
        "a\\b",
        "CON",
        "? ?",
        "\N{PILE OF POO}" * 512,
    ]
    for subject in ids:
        started(f"file://{tmp_path}/store", subject).close()
    assert Kernel.open(f"file://{tmp_path}/store").subjects() == sorted(ids)
    assert [it.name for it in tmp_path.iterdir()] == ["store"]
    names = {it.name for it in (tmp_path / "store/logs").iterdir()}
    assert len({name.casefold() for name in names}) == len(ids)
    assert all(name.isascii() and len(name) < 100 for name in names)


def test_a_reader_does_not_see_a_record_before_it_is_synced(short, monkeypatch):
    writer, reader, seen = open_backend(short.url), open_backend(short.url), []
    reader.read("authority/s", 0, 0)
    monkeypatch.setattr(disk, "sync", lambda descriptor: seen.append(reader.read("authority/s", 6, 9)))
    assert writer.append("authority/s", 6, b"new", [])
    assert (seen, reader.read("authority/s", 6, 9)) == ([[]], [b"new"])
