import gzip
import hashlib
import io
import os
import shutil
import ssl
import struct
import subprocess
import sys
import tarfile
import threading
import zlib
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from tinyhybrid._files import download as downloading
from tinyhybrid.gluon.data import vision
from tinyhybrid.gluon.utils import download

BODY = b"weights" * 1000


def sha1(data):
    return hashlib.sha1(data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        status, body, length, *headers = self.server.replies.pop(0)
        self.send_response(status)
        self.send_header("Content-Length", length)
        for header in headers:
            self.send_header(*header)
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
    monkeypatch.setattr("tinyhybrid._files.progress._PATIENCE", 0)
    server.replies = [ok(BODY)]
    download(server.url + "a.bin", tmp_path)
    assert f" of {len(BODY):,}" in capsys.readouterr().err


@pytest.mark.parametrize(
    "reply, cause, tries",
    [
        ((404, b"", 0), "404", 1),
        ((200, b"x", 9), "connection broke", 3),
        (ok(b"x"), "sha1 sum is", 3),
    ],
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


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
def test_every_redirect_is_followed(server, tmp_path, status):
    server.replies = [(status, b"", 0, ("Location", "/moved")), ok(BODY)]
    download(server.url + "a", tmp_path, retries=0)
    assert ((tmp_path / "a").read_bytes(), server.asked) == (BODY, ["/a", "/moved"])


@pytest.mark.parametrize("status", [204, 206, 304])
def test_an_answer_that_is_not_the_file_is_not_saved(server, tmp_path, status):
    server.replies = [(status, b"", 0)]
    with pytest.raises(OSError, match=f"status {status}"):
        download(server.url + "a", tmp_path, retries=0)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("encoding, pack", [("gzip", gzip.compress), ("deflate", zlib.compress)])
def test_only_what_was_packed_for_the_journey_is_unpacked(server, tmp_path, encoding, pack):
    server.replies = [(*ok(pack(BODY)), ("Content-Encoding", encoding)), ok(packed := pack(BODY))]
    download(server.url + "a", tmp_path, sha1_hash=sha1(BODY), retries=0)
    download(server.url + "a.gz", tmp_path, retries=0)
    assert [(tmp_path / name).read_bytes() for name in ("a", "a.gz")] == [BODY, packed]


@pytest.mark.skipif(not shutil.which("openssl"), reason="makes a certificate with openssl")
def test_a_private_certificate_is_trusted_only_when_named(server, tmp_path, monkeypatch):
    key, ours = tmp_path / "key.pem", tmp_path / "ours.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=lab -addext"
    names = ["subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", ours]
    subprocess.run([*command.split(), *names], check=True, capture_output=True)
    tls, accept = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), server.get_request
    tls.load_cert_chain(ours, key)
    server.get_request = lambda: (tls.wrap_socket(accept()[0], server_side=True), ("", 0))
    server.replies, url = [ok(BODY)] * 2, server.url.replace("http", "https")
    with pytest.raises(OSError, match=r"(?s)CERTIFICATE_VERIFY_FAILED.*REQUESTS_CA_BUNDLE"):
        download(url + "a", tmp_path, retries=0)
    with pytest.raises(TypeError, match="a file of certificates"):
        download(url + "a", tmp_path, verify_ssl=tmp_path / "absent.pem")
    download(url + "a", tmp_path, verify_ssl=ours)
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(ours))
    download(url + "b", tmp_path)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() == BODY


@pytest.mark.parametrize("first", [(403, b"", 0), (503, b"", 0), ok(b"<html>")])
def test_a_data_set_comes_from_its_second_source_if_the_first_fails(
    server, tmp_path, monkeypatch, first
):
    files = {
        "t10k-images-idx3-ubyte.gz": gzip.compress(struct.pack(">4IB", 0x803, 1, 1, 1, 9)),
        "t10k-labels-idx1-ubyte.gz": gzip.compress(struct.pack(">2IB", 0x801, 1, 7)),
    }
    monkeypatch.delenv("MXNET_GLUON_REPO")
    monkeypatch.setattr("tinyhybrid._files.download.MXNET_SERVER", server.url)
    monkeypatch.setattr(vision.MNIST, "_second_source", server.url + "second/")
    sums = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    monkeypatch.setattr(vision.MNIST, "_sha256", sums)
    server.replies = [reply for content in files.values() for reply in (first, ok(content))]
    image, label = vision.MNIST(tmp_path, train=False)[0]
    assert (image.tolist(), label) == ([[[9]]], 7)
    assert server.asked[1::2] == [f"/second/{name}" for name in files]
    server.replies = [(404, b"", 0)] * 2
    with pytest.raises(OSError, match=r"gluon/dataset.*404.*\n.*second/.*404"):
        vision.MNIST(tmp_path / "empty", train=False)


def test_mxnets_folder_on_windows(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "platform", "win32")
    monkeypatch.delenv("MXNET_HOME", raising=False)
    for name in ("HOME", "USERPROFILE", "APPDATA"):
        monkeypatch.setenv(name, str(tmp_path))
    found = []
    for made in ("other", ".mxnet", "mxnet"):
        (tmp_path / made).mkdir()
        found.append(os.path.basename(downloading.mxnet_home()))
    assert found == ["mxnet", ".mxnet", "mxnet"]
    monkeypatch.setenv("MXNET_HOME", str(tmp_path / "other"))
    assert downloading.mxnet_home() == str(tmp_path / "other")
