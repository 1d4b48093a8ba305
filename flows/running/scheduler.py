"""The flows' schedules. Run as a module, this starts each run when it is due or asked for."""

import os
import sys
from typing import cast
from uuid import UUID

import prefect
from prefect.client.schemas import filters
from prefect.client.schemas.objects import StateType
from prefect.deployments.runner import RunnerDeployment
from prefect.schedules import Cron
from prefect.states import Crashed
from prefect.types.entrypoint import EntrypointType

from recfunnel.components.errors import UserError
from recfunnel.flows.project import Project
from recfunnel.flows.running import deployments

_POLL_SECONDS = 5


def deployments_of(project: Project, suffix: str) -> list[RunnerDeployment]:
    """`suffix` ends their default names, and keeps apart the projects that share a server.

    Runs start in the config's folder, so that workers which keep it in different places can serve the same ones.
    """
    settings, made = project.config.schedules, []
    for flow in (deployments.train, deployments.refresh, deployments.gate, deployments.guardrails):
        cron = getattr(settings, flow.name)
        try:
            deployment = RunnerDeployment.from_flow(
                flow,
                name=settings.name or f"{flow.name}{suffix}",
                schedules=[Cron(cron, timezone=settings.timezone)] if cron else [],
                parameters={"config_path": project.config_path.name},
                description=str(flow.description).partition("\n")[0],
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
        except ValueError as error:
            raise UserError(
                f"schedules.{flow.name}: cannot run at '{cron}' in the timezone '{settings.timezone}'. "
                "A cron line looks like '0 3 * * *', and a timezone like 'Europe/Paris'."
            ) from error
        made.append(deployment)
    return made


def register(project: Project, deployment: RunnerDeployment) -> None:
    """Also ends its runs that were killed with their scheduler, which Prefect would show as running for ever."""
    ours = filters.FlowRunFilterDeploymentId(any_=[cast(UUID, deployment.apply())])
    unfinished = filters.FlowRunFilterStateType(any_=[StateType.PENDING, StateType.RUNNING, StateType.CANCELLING])
    killed = filters.FlowRunFilter(deployment_id=ours, state=filters.FlowRunFilterState(type=unfinished))
    with prefect.get_client(sync_client=True) as client:
        runs = client.read_flow_runs(flow_run_filter=killed)
        with deployments.lock_of(project, str(deployment.flow_name)).if_free() as none_is_alive:
            for run in runs if none_is_alive else []:
                client.set_flow_run_state(run.id, Crashed(message="Its scheduler was stopped."), force=True)


if __name__ == "__main__":
    scheduled = Project.open(sys.argv[1])
    os.chdir(scheduled.config_path.parent)
    prefect.serve(
        *deployments_of(scheduled, sys.argv[2]),
        pause_on_shutdown=False,
        print_starting_message=False,
        query_seconds=_POLL_SECONDS,
    )
