"""Dask's workers, for the work that splits into parts."""

from contextlib import AbstractContextManager, nullcontext
from importlib.util import find_spec

from recfunnel.components.errors import UserError
from recfunnel.components.splitting import IN_PROCESS, Workers
from recfunnel.flows.project import Project


def workers_of(project: Project) -> AbstractContextManager[Workers]:
    """Those that the config asks for. Without `[dask]`, neither Dask nor Prefect is imported."""
    config = project.config
    if not (config.dask.address or config.dask.workers):
        return nullcontext(IN_PROCESS)
    if config.dask.address and not config.storage.url:
        raise UserError("dask.address needs storage.url, through which the models reach the workers.")
    if not find_spec("prefect_dask"):
        raise UserError("[dask] needs the `dask` extra: pip install prefect-dask.")
    from recfunnel.flows.running.launch import client_settings

    with client_settings(project):
        from recfunnel.flows.cluster.workers import dask_workers
    return dask_workers(project)
