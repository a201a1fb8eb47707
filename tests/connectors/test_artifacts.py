import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest
from stack.double import Server

from trueup.connectors.dbt.artifacts import read_artifact
from trueup.core.errors import InputError, UnavailableError


@pytest.fixture
def server(tmp_path):
    (tmp_path / "manifest.json").write_text('{"nodes": {}}')
    (tmp_path / "cut.json").write_text('{"nodes": {')
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as web:
        yield web


@pytest.fixture(params=["path", "url"])
def base(request, server, tmp_path):
    threading.Thread(target=server.serve_forever, args=(0.01,)).start()
    yield tmp_path if request.param == "path" else f"http://127.0.0.1:{server.server_port}"
    server.shutdown()


def test_an_artifact_is_read_or_the_trouble_is_named(base, monkeypatch):
    assert read_artifact(f"{base}/manifest.json") == {"nodes": {}}
    with pytest.raises(InputError, match=r"cut\.json is cut short.*run dbt again"):
        read_artifact(f"{base}/cut.json")
    with pytest.raises(InputError, match=r"gone\.json"):
        read_artifact(f"{base}/gone.json")
    monkeypatch.setattr("trueup.connectors.dbt.artifacts.MAX_BYTES", 5)
    with pytest.raises(InputError, match="larger than 5 bytes"):
        read_artifact(f"{base}/manifest.json")


def test_a_silent_server_times_out_without_showing_the_urls_secrets(server, monkeypatch):
    monkeypatch.setattr("trueup.connectors.dbt.artifacts.TIMEOUT", 0.1)
    with pytest.raises(UnavailableError, match="timed out") as failure:
        read_artifact(f"http://ann:hunter2@127.0.0.1:{server.server_port}/m.json?sig=hunter2")
    assert "hunter2" not in str(failure.value)


def test_a_token_goes_to_its_own_host_alone(monkeypatch):
    with Server() as first, Server() as second:
        first.answer = lambda request: (302, None, {"Location": f"{second.url}/signed"})
        second.answer = lambda request: (200, {"nodes": {}})
        with pytest.raises(InputError, match="Set ARTIFACTS_TOKEN"):
            read_artifact(f"{first.url}/manifest.json", "ARTIFACTS_TOKEN")
        monkeypatch.setenv("ARTIFACTS_TOKEN", "hunter2")
        assert read_artifact(f"{first.url}/manifest.json", "ARTIFACTS_TOKEN") == {"nodes": {}}
        monkeypatch.setattr("trueup.connectors.http._LOOPBACK", ())
        with pytest.raises(InputError, match="unencrypted"):
            read_artifact(f"{first.url}/manifest.json", "ARTIFACTS_TOKEN")
    sent = [one.headers["Authorization"] for one in (*first.requests, *second.requests)]
    assert sent == ["Bearer hunter2", None]
