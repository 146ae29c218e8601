"""Settings as people write them, and what the commands' client makes of them."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from service.settings import load_settings
from tests.support.local import LocalService
from tests.support.processes import free_port
from tests.support.routine import run


@pytest.fixture
def listener():
    """A server that agrees to every POST, and notes the tokens that they came with."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.heard.append(self.headers["Authorization"])
            self.send_response(202)
            self.end_headers()
            self.wfile.write(json.dumps({"status": "queued"}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.heard = []
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("name", "value", "complaint"),
    [
        ("api_token", " ", "printable ASCII"),
        ("api_token", "hunter\n2", "printable ASCII"),
        ("read_tokens", "wall:hunteré", "printable ASCII"),
        ("write_tokens", "feed:hunter1, feed:hunter2", "two tokens of one name"),
    ],
)
def test_a_token_that_could_never_be_used_is_refused_and_not_shown(name, value, complaint):
    with pytest.raises(ValueError, match=f"ROADCAST_{name.upper()}: .*{complaint}") as refusal:
        load_settings(**{name: value})
    assert "hunter" not in str(refusal.value)


def test_a_token_read_from_a_file_is_sent_without_its_newline(listener):
    run("retrain", port=listener.server_port, api_token="open-sesame\n")
    assert listener.heard == ["Bearer open-sesame"]


def test_a_local_service_is_not_asked_for_through_a_proxy(listener, monkeypatch):
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("no_proxy", "")
    run("retrain", port=listener.server_port)
    assert listener.heard == [None]


def test_an_env_file_saved_by_notepad_gives_the_url_and_the_folder(listener, tmp_path, monkeypatch):
    lines = f"ROADCAST_URL=127.0.0.1:{listener.server_port}\r\nROADCAST_DATA_DIR=~/roads\r\n"
    (tmp_path / ".env").write_bytes(lines.encode("utf-8-sig"))
    monkeypatch.chdir(tmp_path)
    run("retrain", port=free_port())
    assert listener.heard == [None]
    assert load_settings().store_name == str(Path.home().resolve() / "roads/roadcast.sqlite")


def test_the_zone_is_changed_only_while_the_service_is_stopped(tmp_path):
    with LocalService(tmp_path, timezone="Asia/Tokyo") as local:
        local.put("/segments/a")
        with pytest.raises(ValueError, match="stop it first"):
            run("set-timezone", "Europe/Rome", data_dir=tmp_path)
    assert str(tmp_path) in run("set-timezone", "Europe/Rome", data_dir=tmp_path)
    with LocalService(tmp_path) as local:
        assert local.get("/status")["timezone"] == "Europe/Rome"
