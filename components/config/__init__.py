"""`recfunnel.toml` as typed settings."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from recfunnel.components.config.compute import ComputeSettings
from recfunnel.components.config.dask import DaskSettings
from recfunnel.components.config.gates import DriftSettings, GateSettings
from recfunnel.components.config.log import LogSettings
from recfunnel.components.config.models import ModelSettings
from recfunnel.components.config.schedules import ScheduleSettings
from recfunnel.components.config.serving import ChannelSettings, RerankSettings, ServingSettings
from recfunnel.components.config.sources import CheckSettings, EventsSource, TableSource
from recfunnel.components.config.storage import StorageSettings
from recfunnel.components.errors import UserError


class Config(ModelSettings):
    """Paths stay as written, relative to the file, so that a project can be moved."""

    events: EventsSource
    users: TableSource | None = None
    items: TableSource | None = None
    checks: CheckSettings = CheckSettings()
    serving: ServingSettings = ServingSettings()
    channels: ChannelSettings = ChannelSettings()
    rerank: RerankSettings = RerankSettings()
    log: LogSettings = LogSettings()
    drift: DriftSettings = DriftSettings()
    gates: GateSettings = GateSettings()
    schedules: ScheduleSettings = ScheduleSettings()
    storage: StorageSettings = StorageSettings()
    dask: DaskSettings = DaskSettings()
    compute: ComputeSettings = ComputeSettings()

    def updated(self, **sections: Mapping[str, Any]) -> Self:
        """With the given settings of each section replaced, and checked again."""
        settings = self.model_dump()
        return self.model_validate(
            settings | {name: {**(settings[name] or {}), **new} for name, new in sections.items()}
        )


def load_config(path: Path) -> Config:
    try:
        return Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise UserError(f"Cannot read the config {path}: {error.strerror}.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UserError(f"{path} is not valid TOML: {error}") from error
    except ValidationError as error:
        faults = map(_describe, error.errors())
        raise UserError("\n  ".join([f"{path} needs mending:", *faults])) from error


def _describe(fault: ErrorDetails) -> str:
    place = ".".join(map(str, fault["loc"])) or "top level"
    in_toml_terms = {"tuple_type": 'should be a list, such as ["a"]', "model_type": "should be a [section]"}
    return f"{place}: {in_toml_terms.get(fault['type'], fault['msg'].removeprefix('Value error, '))}"
