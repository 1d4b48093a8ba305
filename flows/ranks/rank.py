"""The process that torchrun starts: `python -m recfunnel.flows.ranks.rank ADDRESS PORT lead|join FOLDER`."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import distributed as dist

from recfunnel.components import steps
from recfunnel.components.errors import UserError
from recfunnel.components.job import Job
from recfunnel.components.learning import device, ranks
from recfunnel.flows.ranks.messages import FIRST_RANK, ORDER, REFUSAL, REPORTS, Order, Report, TCPStore


def main(address: str, port: str, role: str, folder: str) -> None:
    store = TCPStore(address, int(port))
    order, local_rank = Order.model_validate_json(store.get(ORDER)), int(os.environ["LOCAL_RANK"])

    def report(stage: str, step: int, metrics: Mapping[str, float]) -> None:
        if ranks.is_first():
            store.queue_push(REPORTS, Report(stage=stage, step=step, metrics=dict(metrics)).model_dump_json())

    job, compute = Job(Path(folder), order.config, report), order.config.compute
    try:
        device.require(compute.device)
        if compute.device == "cuda":
            torch.cuda.set_device(local_rank % torch.cuda.device_count())
        _meet(store, comes_first=role == "lead" and not local_rank)
        if compute.machines > 1:
            _copy_files(job, takes_part=not local_rank)
        getattr(steps, order.step)(job)
    except UserError as error:
        store.set(REFUSAL, str(error))
        raise
    dist.destroy_process_group()


def _meet(store: TCPStore, comes_first: bool) -> None:
    """torchrun numbers the machines as it likes, and rank 0 must be where the flow is."""
    given, count = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    if comes_first:
        store.set(FIRST_RANK, str(given))
    dist.init_process_group("gloo", store=store, rank=(given - int(store.get(FIRST_RANK))) % count, world_size=count)


def _copy_files(job: Job, takes_part: bool) -> None:
    """Rank 0 sends what earlier steps left to one rank of each other machine. No training step reads the dataset."""

    def sizes() -> dict[Path, int]:
        files = (path for path in job.folder.rglob("*") if path.is_file() and job.dataset_folder not in path.parents)
        return {path.relative_to(job.folder): path.stat().st_size for path in files}

    members = ranks.from_each(torch.tensor(takes_part))
    group, files = dist.new_group([rank for rank, is_in in enumerate(members) if is_in]), ranks.agreed(sizes)
    if isinstance(group, dist.ProcessGroup):  # The ranks outside it are given a number.
        for name, size in files.items():
            (job.folder / name).parent.mkdir(parents=True, exist_ok=True)
            mapped = torch.from_file(str(job.folder / name), shared=not ranks.is_first(), size=size, dtype=torch.uint8)
            dist.broadcast(mapped, src=0, group=group)
    dist.barrier()


if __name__ == "__main__":
    main(*sys.argv[1:])
