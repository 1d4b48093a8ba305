"""What training and refreshes read: the user's files together with the event log."""

from recfunnel.components.config.sources import TableSource
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.log.merging import merged
from recfunnel.components.log.store import EventLog
from recfunnel.components.log.upserts import FileMemory
from recfunnel.flows import inputs, sharing
from recfunnel.flows.project import Project


def with_log(project: Project, dataset: Dataset, read_at: float | None = None) -> Dataset:
    """`dataset` is the files alone. An earlier result's `read_at` gives the log as it was, less forgotten users."""
    config = project.config
    with EventLog(project.log_url) as log, sharing.borrowed(project, "rows"):
        users, items = _memory(project, "users", config.users), _memory(project, "items", config.items)
        return merged(dataset, log, config, log.clock() if read_at is None else read_at, users, items)


def _memory(project: Project, name: str, source: TableSource | None) -> FileMemory | None:
    if source is None:
        return None
    return FileMemory(project.folder("rows") / f"{name}.parquet", inputs.written_at(project, name, source.path))
