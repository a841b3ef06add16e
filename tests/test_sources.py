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
    with pytest.raises(PrerequisiteError, match=r"by hand\n.*SHA-256 is not the pinned one"):
        sources.fetch(source)
    assert not list((tmp_path / "cache" / "sources").iterdir())


def test_the_cache_can_be_filled_by_hand(source, tmp_path):
    by_hand = tmp_path / "cache" / "sources" / "any-name.tgz"
    by_hand.parent.mkdir(parents=True)
    by_hand.write_bytes(CONTENT)
    assert sources.fetch(source) == by_hand
