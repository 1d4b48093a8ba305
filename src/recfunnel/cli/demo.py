"""From nothing to served recommendations, on the simulated shop."""

import logging
from pathlib import Path

import polars as pl

from recfunnel.api import training
from recfunnel.api.opening import open_registry
from recfunnel.cli import display
from recfunnel.cli.commands.training import show_next_steps, show_outcome
from recfunnel.cli.console import stdout
from recfunnel.components.columns import CLICKED, ITEM, USER
from recfunnel.components.errors import UserError
from recfunnel.components.simulator import Shop

logger = logging.getLogger(__name__)

_SHOPPERS = 3
_ITEMS = 5


def run_demo(folder: Path) -> None:
    _claim(folder)
    logger.info("Writing a simulated shop to %s", folder)
    shop = Shop()
    config = shop.write_project(folder)
    outcome = training.train(config)
    show_outcome(outcome)
    _show_recommendations(shop, config)
    show_next_steps(outcome, config)


def _claim(folder: Path) -> None:
    """The shop's files have common names, so they may overwrite only an earlier demo's."""
    marker = folder / ".recfunnel" / "demo"
    if not marker.exists() and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise UserError(f"{folder} is in use. Give the demo a new or empty folder.")
    marker.parent.mkdir(parents=True, exist_ok=True)
    marker.touch()


def _show_recommendations(shop: Shop, config: Path) -> None:
    from recfunnel.cli.service import running_service

    titles = dict(shop.catalogue.table.select(ITEM, "title").iter_rows())
    clicks = shop.dataset().events.filter(CLICKED)
    regulars = clicks.group_by(USER, maintain_order=True).agg(ITEM).filter(pl.col(ITEM).list.len() >= _ITEMS)
    with running_service(open_registry(config)) as service:
        stdout.print(f"\nFrom {service.base_url}/recommend, for simulated shoppers:", style="bold")
        for user_id, clicked in regulars.head(_SHOPPERS).iter_rows():
            body = {"user_id": user_id, "n": _ITEMS, "timestamp": shop.end, "dry_run": True}
            items = service.post("/recommend", json=body).raise_for_status().json()["items"]
            table = display.table(f"{user_id} last clicked", "is recommended", numeric=["score"])
            for earlier, item in zip(reversed(clicked), items, strict=False):
                table.add_row(titles[earlier], titles[item["item_id"]], f"{item['score']:.2f}")
            stdout.print(table)
