"""Stores a tiny simulated project in today's formats: `python -m tests.workspaces.make`.

Run it after raising a format number. The workspaces of earlier formats stay, and must go on opening.
"""

import json
import sqlite3
import sys
import tarfile
import tempfile
from contextlib import closing
from io import BytesIO
from pathlib import Path

import recfunnel
from recfunnel.api.opening import open_registry
from recfunnel.api.training import shared_server
from recfunnel.cli.service import running_service
from recfunnel.components import manifest
from recfunnel.components.durations import DAY
from recfunnel.components.log import tables
from recfunnel.components.simulator import Shop
from recfunnel.serving import lineup
from tests.projects import eventually, pytest_configure

STORED = Path(__file__).with_name("stored")
FORMATS = {"bundle": manifest.FORMAT, "log": tables.FORMAT, "registry": lineup.FORMAT}

_PLACE = "/project"
_SETTINGS = """
[recall]
width = 4
[gates]
min_users = 2
min_clicks = 1
first_enrolment = 1.0
"""
_DEFAULT_MODELS = "[teacher]\nwidth = 4\n[student]\nwidth = 4\n"
_OTHER_MODELS = '[teacher]\nmethod = "fm"\n[student]\nmethod = "cold"\n'
# Copies of the code, and what only describes this machine or its processes.
_LEFT_OUT = {"bentoml", "prefect", "service", "output", "locks", "code", "MLmodel", "metadata", "report.html"}


def main():
    pytest_configure()
    name = "-".join(f"{kind}{number}" for kind, number in FORMATS.items())
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "shop").resolve()
        record = live_a_little(folder)
        make_placeless(folder / ".recfunnel/mlflow/mlflow.db", folder)
        pack(folder, STORED / f"{name}.tar.xz")
    (STORED / f"{name}.json").write_text(json.dumps(record, indent=1) + "\n")
    print(f"Stored {name}: {(STORED / f'{name}.tar.xz').stat().st_size:,} bytes")


def live_a_little(folder):
    """A champion and a challenger, a refresh, and traffic on both sides of it. Returns what they then answer."""
    shop = Shop(users=120, items=50)
    config, users, events = shop.write_project(folder), [f"u{number:04}" for number in range(1, 13)], []
    common = config.read_text() + _SETTINGS
    config.write_text(common + _DEFAULT_MODELS)

    def post(route, **body):
        return service.post(route, json=body).raise_for_status().json()

    def visit(at):
        for user_id in users:
            answer = post("/recommend", user_id=user_id, n=3, timestamp=at, context={"device": "mobile"})
            click = {"user_id": user_id, "item_id": answer["items"][1]["item_id"], "timestamp": at + 5}
            post("/events", events=[click | {"type": "click", "request_id": answer["request_id"]}])
            events.append(list(click.values()))

    def wait_for_the_service():
        live = registry.lineup()
        eventually(lambda: service.get("/lineup").json()["challenger"] == vars(live.challenger), 60)

    with shared_server(config):
        assert recfunnel.train(config).champion
        registry = open_registry(config)
        with running_service(registry) as service:
            visit(shop.end)
            config.write_text(common + _OTHER_MODELS)
            assert recfunnel.train(config).decision.decision == "challenger"
            post("/items", items=[{"item_id": "lamp", "price": 25}, {"item_id": "i0003", "hidden": True}])
            post("/users", users=[{"user_id": users[0], "country": "SE"}])
            post("/forget", user_id="u0020")
            assert recfunnel.refresh(config) == [1, 2]
            wait_for_the_service()
            visit(shop.end + DAY)
            questions = [{"user_id": each, "n": 5, "timestamp": shop.end + DAY} for each in [*users[:6], "u0020"]]
            answers = [post("/recommend", **question, dry_run=True) for question in questions]
    recfunnel.gate(config, at=shop.end + 2 * DAY)
    return {
        "status": recfunnel.status(config).model_dump(mode="json"),
        "events": events,
        "answers": [
            {"asked": question, "version": answer["model_version"], "items": [i["item_id"] for i in answer["items"]]}
            for question, answer in zip(questions, answers, strict=True)
        ],
    }


def make_placeless(database, folder):
    """MLflow records paths, the login and the script that ran. Opening the project sets the paths again."""
    with closing(sqlite3.connect(database)) as old:
        for table, key in (("tags", "key"), ("logged_model_tags", "tag_key")):
            old.execute(f"DELETE FROM {table} WHERE {key} = 'mlflow.user' OR {key} LIKE 'mlflow.source.%'")
        old.execute("UPDATE runs SET user_id = 'unknown'")
        old.execute("UPDATE experiments SET artifact_location = ? WHERE name = 'Default'", [f"{_PLACE}/mlruns"])
        old.commit()
        script = "\n".join(old.iterdump()).replace(str(folder), _PLACE)
    database.unlink()
    with closing(sqlite3.connect(database)) as new:
        new.executescript(script)


def pack(folder, archive):
    paths = [path.relative_to(folder) for path in sorted(folder.rglob("*")) if path.is_file()]
    files = {path.as_posix(): (folder / path).read_bytes() for path in paths if _LEFT_OUT.isdisjoint(path.parts)}
    places = [str(place).encode() for place in (folder.parent, Path.cwd(), sys.prefix)]
    telling = [name for name, content in files.items() if any(place in content for place in places)]
    assert not telling, f"these name a place on this machine: {telling}"
    archive.parent.mkdir(exist_ok=True)
    with tarfile.open(archive, "w:xz") as packed:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)  # With no owner and no time.
            entry.size = len(content)
            packed.addfile(entry, BytesIO(content))


if __name__ == "__main__":
    main()
