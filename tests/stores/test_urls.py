"""A URL names one store wherever the process goes, or is refused by name."""

import os

import pytest

from onceward import Kernel, StoreError
from onceward.stores.urls import absolute_url
from stores.support import started


@pytest.mark.parametrize("name", ["plain", "what?", "100%41", "a\nb", "\u3000", os.fsdecode(b"\xff")])
def test_a_relative_url_is_fixed_to_the_current_folder(name, tmp_path, monkeypatch):
    (tmp_path / name).mkdir()
    monkeypatch.chdir(tmp_path / name)
    url = absolute_url("sqlite:///s.db")
    assert list((tmp_path / name).iterdir()) == []
    monkeypatch.chdir(tmp_path)
    started(url).close()
    assert (absolute_url(url), url.isprintable()) == (url, True)
    assert list(tmp_path.rglob("s.db")) == [tmp_path / name / "s.db"]


def test_a_tilde_is_fixed_to_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    assert absolute_url("sqlite:///~/my orders.db") == f"sqlite:///{tmp_path}/my orders.db"


@pytest.mark.parametrize("url", ["memory://", "file:///a%20b", "postgresql://me:secret@127.0.0.1/db?a=b"])
def test_other_urls_stay_as_they_are(url):
    assert absolute_url(url) == url


@pytest.mark.parametrize("take", [absolute_url, Kernel.open])
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("sqlite:///~no-such-user/s.db", "no home folder is known for ~no-such-user"),
        ("sqlite:///s.db\n", r"character 15 of 15 .*U\+000A"),
        ("sqlite:///s.db ", r"U\+0020"),
        (" sqlite:///s.db", r"U\+0020"),
        ("\ufeffsqlite:///s.db", r"U\+FEFF"),
        ("sqlite:///s\u200b.db", r"U\+200B"),
        ("sqlite:///s\ufe0f.db", r"U\+FE0F"),
        ("sqlite:///s\ud800.db", r"U\+D800"),
        ("file://FOLDER/store\r", r"U\+000D"),
        ("postgresql://me:secret@127.0.0.1/db\n", r"U\+000A"),
        pytest.param(f"sqlite:///{'s' * 250}", "too long", id="long name"),
        pytest.param(f"sqlite:///{'folder/' * 80}s.db", "too long", id="long path"),
        pytest.param(f"file://FOLDER/{'s' * 256}", "too long", id="long folder"),
        ("sqlite://s.db", "none of them"),
        ("memory://x", "none of them"),
        ("nonesuch://x", "no installed package"),
        ("s.db", "no scheme"),
    ],
)
def test_a_bad_url_is_refused_by_name_and_makes_nothing(take, url, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StoreError, match=f"invalid-store-url: .*{cause}") as refused:
        take(url.replace("FOLDER", str(tmp_path)))
    assert "secret" not in str(refused.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("take", [absolute_url, Kernel.open])
def test_a_working_folder_that_is_gone_is_named(take, tmp_path, monkeypatch):
    (tmp_path / "job").mkdir()
    monkeypatch.chdir(tmp_path / "job")
    (tmp_path / "job").rmdir()
    with pytest.raises(StoreError, match="relative to a folder that is gone"):
        take("sqlite:///s.db")
