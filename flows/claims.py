"""Only processes that see each other's locks may change one registry.

So a registry notes whose locks guard it, and refuses the others: a second project, or a machine that was not told
of the shared log.
"""

from secrets import token_hex

from recfunnel.components.config.log import LOG_VARIABLE
from recfunnel.components.errors import UserError
from recfunnel.flows import locks, mlflow_store
from recfunnel.flows.project import Project
from recfunnel.flows.registry import Registry
from recfunnel.serving.lineup import NAME

_TAG = "locks"
_SHARED = "postgresql:"


def claim(registry: Registry) -> None:
    """Before changing the registry. A project that moves its log to PostgreSQL takes its claim along."""
    if mlflow_store.is_embedded(registry.project):
        return
    with registry.project.lock("claim"):
        experiment, ours = registry.experiment(), _domain(registry.project)
        theirs = experiment.tags.get(_TAG)
        if theirs != ours and theirs in (None, _folder_domain(registry.project)):
            registry.client.set_experiment_tag(experiment.experiment_id, _TAG, theirs := ours)
    if theirs != ours:
        raise UserError(
            "This MLflow registry is run from elsewhere, with an event log and locks that this command does not share. "
            f"Give each project a registry of its own, and all its machines one PostgreSQL log.url or {LOG_VARIABLE}. "
            f"If the project or its database has moved, delete the tag '{_TAG}' of MLflow's experiment '{NAME}'."
        )


def require_shared_log(registry: Registry) -> None:
    """Before serving: what a replica wrote to a log of its own would reach no training and no gate."""
    if registry.experiment().tags.get(_TAG, "").startswith(_SHARED):
        claim(registry)


def _domain(project: Project) -> str:
    return _SHARED + locks.domain(url) if (url := project.shared_log_url) else _folder_domain(project)


def _folder_domain(project: Project) -> str:
    """A folder that is moved or mounted elsewhere keeps its inodes, and a copy does not."""
    mark = project.folder("locks") / "mark"
    if not mark.exists():
        mark.write_text(token_hex(8))
    return f"folder:{mark.read_text()}/{mark.stat().st_ino}"
