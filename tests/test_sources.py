"""Fetching from the makers, against a server on loopback."""

import functools
import hashlib
import http.server
import threading
from dataclasses import replace

import pytest

from pqike.errors import PrerequisiteError
from pqike.harness.build import sources

CONTENT = b"the pinned archive"


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("PQIKE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(sources, "_from_package", lambda *_: [])
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        url = f"http://127.0.0.1:{server.server_port}/served.tar"
        yield replace(
            sources.SOURCES["liboqs"], url=url, sha256=hashlib.sha256(CONTENT).hexdigest()
        )
        server.shutdown()


def test_a_download_is_cached(source, tmp_path):
    (tmp_path / "served.tar").write_bytes(CONTENT)
    cached = sources.fetch(source)
    (tmp_path / "served.tar").unlink()
    assert sources.fetch(source) == cached
    assert cached.read_bytes() == CONTENT


def test_another_file_is_refused(source, tmp_path):
    (tmp_path / "served.tar").write_bytes(CONTENT + b"!")
    with pytest.raises(PrerequisiteError, match=r"served.tar, whose SHA-256 is not the pinned one"):
        sources.fetch(source)
    assert not list((tmp_path / "cache" / "sources").iterdir())


def test_the_cache_can_be_filled_by_hand(source, tmp_path):
    by_hand = tmp_path / "cache" / "sources" / "any-name.tgz"
    by_hand.parent.mkdir(parents=True)
    by_hand.write_bytes(CONTENT)
    assert sources.fetch(source) == by_hand


def test_a_package_that_has_moved_on_says_which_file_to_put_where(source, tmp_path, monkeypatch):
    (newer := tmp_path / "name_9.9.orig.tar.bz2").write_bytes(b"a later release")
    monkeypatch.setattr(sources, "_from_package", lambda *_: [newer])
    cache = tmp_path / "cache" / "sources"
    cache.mkdir(parents=True)
    (cache / "cut-short.tar").write_bytes(CONTENT[:-1])
    with pytest.raises(PrerequisiteError) as refusal:
        sources.fetch(source)
    for fact in (source.url, source.sha256, str(cache), newer.name, "cut-short.tar", "404"):
        assert fact in str(refusal.value)
