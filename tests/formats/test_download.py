import gzip
import hashlib
import io
import struct
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from tinyhybrid._formats import download as downloading
from tinyhybrid.gluon.data import vision
from tinyhybrid.gluon.utils import download

BODY = b"weights" * 1000


def sha1(data):
    return hashlib.sha1(data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body, length = self.server.replies.pop(0)
        self.send_response(status)
        self.send_header("Content-Length", length)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def ok(body):
    return 200, body, len(body)


@pytest.fixture
def server(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}/", []
        monkeypatch.setenv("no_proxy", "*")
        monkeypatch.setenv("MXNET_GLUON_REPO", server.url)
        monkeypatch.setattr(downloading, "_FIRST_PAUSE", 0)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def test_faults_are_retried_and_a_good_file_is_not_fetched_again(server, tmp_path, capsys):
    server.replies = [(503, b"", 0), (200, BODY[:99], len(BODY)), ok(b"wrong"), ok(BODY)]
    for _ in range(2):
        name = download(server.url + "a b.bin?v=1", tmp_path, sha1_hash=sha1(BODY))
    assert [(str(path), path.read_bytes()) for path in tmp_path.iterdir()] == [(name, BODY)]
    assert server.asked == ["/a%20b.bin?v=1"] * 4
    assert capsys.readouterr().err == ""  # it is not a terminal


def test_a_download_shows_its_progress_in_a_terminal(server, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr("tinyhybrid._formats.progress._PATIENCE", 0)
    server.replies = [ok(BODY)]
    download(server.url + "a.bin", tmp_path)
    assert f"| {len(BODY):,} of {len(BODY):,}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "reply, cause, tries",
    [((404, b"", 0), "404", 1), ((200, b"x", 9), "1 of 9", 3), (ok(b"x"), "SHA-1", 3)],
)
def test_a_failure_names_the_cause_and_keeps_the_old_file(server, tmp_path, reply, cause, tries):
    (tmp_path / "a").write_bytes(b"old")
    server.replies = [reply] * 3
    with pytest.raises(OSError, match=cause):
        download(server.url + "a", tmp_path, sha1_hash=sha1(BODY), retries=2)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]
    assert len(server.asked) == tries


def test_fashion_mnist_replaces_a_damaged_copy_and_then_uses_its_cache(
    server, tmp_path, monkeypatch
):
    pixels = np.arange(2 * 784).astype("uint8")
    files = {
        "t10k-images-idx3-ubyte.gz": gzip.compress(
            struct.pack(">4I", 0x803, 2, 28, 28) + pixels.tobytes()
        ),
        "t10k-labels-idx1-ubyte.gz": gzip.compress(struct.pack(">2I2B", 0x801, 2, 7, 3)),
    }
    monkeypatch.setenv("MXNET_HOME", str(tmp_path))
    monkeypatch.setattr(vision.FashionMNIST, "_system_folder", None)
    monkeypatch.setattr(vision.FashionMNIST, "_sha1", {k: sha1(v) for k, v in files.items()})
    server.replies = list(map(ok, files.values()))
    (tmp_path / "datasets/fashion-mnist").mkdir(parents=True)
    for name, content in files.items():
        (tmp_path / "datasets/fashion-mnist" / name).write_bytes(content[:-9])
    with pytest.warns(UserWarning, match="cut short"):
        vision.FashionMNIST(train=False)
    image, label = vision.FashionMNIST(train=False)[1]
    np.testing.assert_array_equal(image.asnumpy(), pixels[784:].reshape(28, 28, 1), strict=True)
    assert (label, type(label)) == (3, np.int32)
    assert server.asked == [f"/gluon/dataset/fashion-mnist/{name}" for name in files]


@pytest.mark.parametrize(
    "kind, file, labels, settings",
    [
        (vision.CIFAR10, "test_batch.bin", [4], {}),
        (vision.CIFAR100, "test.bin", [4, 77], {}),
        (vision.CIFAR100, "test.bin", [9, 4], {"fine_label": True}),
    ],
)
def test_cifar_is_unpacked_and_decoded(server, tmp_path, monkeypatch, kind, file, labels, settings):
    record, stream = bytes(labels + [10] * 1024 + [20] * 1024 + [30] * 1024), io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        member = tarfile.TarInfo(f"batches/{file}")
        member.size = len(record)
        archive.addfile(member, io.BytesIO(record))
    monkeypatch.setattr(kind, "_archive", ("cifar.tar.gz", sha1(stream.getvalue())))
    server.replies = [ok(stream.getvalue())]
    image, label = kind(tmp_path, train=False, **settings)[0]
    np.testing.assert_array_equal(image.asnumpy(), np.full((32, 32, 3), [10, 20, 30]))
    assert label == 4
