import json
import logging
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from recfunnel.components.config import Config
from recfunnel.flows.gates.decisions import Decision
from recfunnel.flows.project import Project
from recfunnel.flows.running import notifications

SECRET = "T0KEN"


@pytest.fixture
def webhook(monkeypatch):
    hook = SimpleNamespace(status=200, texts=[])

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            if hook.status == 200:
                hook.texts.append(body["text"])
            self.send_response(hook.status)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv(notifications.URL_VARIABLE, f"http://127.0.0.1:{server.server_port}/{SECRET}")
        yield hook
        server.shutdown()


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "shop" / "recfunnel.toml", Config(events={"path": "events.csv"}))


def decision(version, verdict):
    return Decision(version=version, decision=verdict, by="hand", reason="for a reason", at=version)


def test_each_decision_is_sent_once(project, webhook):
    notifications.of_decisions(project, [decision(1, "promoted")])
    notifications.of_decisions(project, [decision(1, "promoted"), decision(2, "rolled_back")])
    assert webhook.texts == [
        "recfunnel shop: Version 1 is the champion: for a reason.",
        "recfunnel shop: Version 2 was rolled back: for a reason.",
    ]


def test_a_new_machine_does_not_send_again_what_another_has_sent(tmp_path, webhook):
    config = Config(events={"path": "events.csv"}, storage={"url": f"file://{tmp_path}/mount"})
    for machine in ("a", "b"):
        notifications.of_decisions(Project(tmp_path / machine / "recfunnel.toml", config), [decision(1, "promoted")])
    assert len(webhook.texts) == 1


def test_a_new_webhook_is_spared_the_past(project, webhook, monkeypatch):
    with monkeypatch.context() as without:
        without.delenv(notifications.URL_VARIABLE)
        notifications.of_decisions(project, [decision(1, "promoted")])
    notifications.of_decisions(project, [decision(1, "promoted")])
    assert webhook.texts == []


def test_a_shell_without_the_address_leaves_its_decisions_to_the_scheduler(project, webhook, monkeypatch):
    notifications.of_decisions(project, [])
    with monkeypatch.context() as without:
        without.delenv(notifications.URL_VARIABLE)
        notifications.of_decisions(project, [decision(1, "promoted")])
    notifications.of_decisions(project, [decision(1, "promoted")])
    assert len(webhook.texts) == 1


def test_a_lasting_fault_is_sent_once_and_again_when_it_returns(project, webhook):
    for faults in (["broken"], ["broken"], [], ["broken"]):
        notifications.of_trouble(project, "refresh", *faults)
    assert webhook.texts == ["recfunnel shop: broken"] * 2


def test_a_refused_message_is_sent_later_and_the_address_is_never_written(project, webhook, caplog):
    caplog.set_level(logging.INFO)
    webhook.status = 500
    notifications.of_decisions(project, [decision(1, "promoted")])
    webhook.status = 200
    notifications.of_decisions(project, [decision(1, "promoted")])
    assert len(webhook.texts) == 1
    assert "did not take" in caplog.text
    assert SECRET not in caplog.text + "".join(path.read_text() for path in project.state.rglob("*") if path.is_file())


def test_quoted_data_stays_text(project, webhook):
    notifications.of_trouble(project, "train", "bad id '<!channel> {{name}}'")
    assert webhook.texts == ["recfunnel shop: bad id '&lt;!channel&gt; {{name}}'"]
