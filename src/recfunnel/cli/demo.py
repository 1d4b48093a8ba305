"""The whole story on the simulated shop. It edits a config, trains and sends traffic: the gates do the rest."""

import logging
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import httpx
import polars as pl
from rich.text import Text

from recfunnel.api import training
from recfunnel.api.opening import open_registry
from recfunnel.cli import display
from recfunnel.cli.commands.demo import show_day
from recfunnel.cli.console import stderr, stdout
from recfunnel.components.columns import CLICKED, ITEM, USER
from recfunnel.components.errors import UserError
from recfunnel.components.simulator import Shop

if TYPE_CHECKING:
    from recfunnel.flows.registry import Registry
    from recfunnel.flows.simulation import Simulation

_FEATURES = re.compile(r"^(categorical|numeric|lists) = .*\n", re.MULTILINE)
_SMALL_SHOP = """
[gates]
min_users = 300           # in each arm; the default is for a larger site

[mining]
rounds = 0                # this and each max_epochs keep the demo short
"""
_BASELINE = """
[recall]
width = 4
max_epochs = 2

[teacher]
method = "fm"

[clicks]
max_epochs = 2
"""
_IN_EARNEST = """
[recall]
max_epochs = 6

[teacher]
max_epochs = 3

[clicks]
max_epochs = 3
"""
_VARIETY = """
[rerank]
spacing = [{ column = "category", most = 1, window = 4 }]
"""
_ITEMS = 5


def run_demo(folder: Path) -> None:
    _claim(folder)
    shop = Shop()
    config = shop.write_project(folder)
    common = config.read_text(encoding="utf-8") + _SMALL_SHOP
    config.write_text(common, encoding="utf-8")
    with training.shared_server(config):
        _chapter(
            1, "A first model", "A quick baseline for a simulated shop: small factorization machines on ids alone."
        )
        from recfunnel.cli.service import running_service
        from recfunnel.flows.simulation import Simulation

        registry = open_registry(config)
        if registry.versions():
            raise UserError("The registry of MLFLOW_TRACKING_URI is in use. Unset it to run the demo.")
        _train(config, _FEATURES.sub("", common) + _BASELINE)

        with running_service(registry) as service:
            _chapter(2, "Traffic", f"Simulated shoppers call {service.base_url}, and a day passes in seconds.")
            simulation = Simulation(registry, service)
            show_day(simulation.day())

            _chapter(
                3, "A challenger", "The deep ranker, with category, brand, price, tags and the shoppers' profiles."
            )
            _train(config, common + _IN_EARNEST)
            _until_decided(simulation, registry)
            _show_a_list(shop, service)

            _chapter(4, "An idea that sounds good", "For variety, no category may come twice in any four places.")
            _train(config, common + _IN_EARNEST + _VARIETY)
            _until_decided(simulation, registry)

    config.write_text(common + _IN_EARNEST, encoding="utf-8")
    display.suggest(["status", "serve", "simulate --days 3", "up"], config)


def _claim(folder: Path) -> None:
    """The shop's files have common names, so they may replace only an earlier demo's."""
    state = folder / ".recfunnel"
    if (state / "demo").exists():
        shutil.rmtree(state)
    elif folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use. Give the demo a new or empty folder.")
    state.mkdir(parents=True)
    (state / "demo").touch()


def _chapter(number: int, title: str, text: str) -> None:
    stdout.print(f"\n{number}. {title}", style="bold")
    stdout.print(text)


def _train(config: Path, settings: str) -> None:
    config.write_text(settings, encoding="utf-8")
    with _progress_in_one_line():
        outcome = training.train(config)
    stdout.print(outcome.summary)


def _until_decided(simulation: Simulation, registry: Registry) -> None:
    while (lineup := registry.lineup()) and lineup.challenger:
        show_day(simulation.day())


@contextmanager
def _progress_in_one_line() -> Iterator[None]:
    """Three trainings' steps and epochs would bury the story. Warnings still show."""
    with stderr.status("Starting") as line:

        def divert(record: logging.LogRecord) -> bool:
            line.update(Text(record.getMessage().strip()))
            return record.levelno >= logging.WARNING

        handler = logging.getLogger("recfunnel").handlers[0]  # Ours. Prefect adds its own later.
        handler.addFilter(divert)
        yield
        handler.removeFilter(divert)


def _show_a_list(shop: Shop, service: httpx.Client) -> None:
    titles = dict(shop.world.catalogue.table.select(ITEM, "title").iter_rows())
    clicks = shop.dataset().events.filter(CLICKED).group_by(USER, maintain_order=True).agg(ITEM)
    user_id, clicked = clicks.filter(pl.col(ITEM).list.len() >= _ITEMS).row(0)
    body = {"user_id": user_id, "n": _ITEMS, "timestamp": shop.end, "dry_run": True}
    items = service.post("/recommend", json=body).raise_for_status().json()["items"]
    table = display.table(f"{user_id} has clicked", "is recommended")
    for earlier, item in zip(reversed(clicked), items, strict=False):
        table.add_row(titles[earlier], titles[item["item_id"]])
    stdout.print(table)
