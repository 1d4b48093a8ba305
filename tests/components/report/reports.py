"""Reports without the flow or a registry."""

from collections import defaultdict

from recfunnel.components import steps
from recfunnel.components.report.contents import Data, Report
from recfunnel.components.report.measuring import measure


def trained(dataset, config, folder):
    curves = defaultdict(dict)

    def hear(stage, step, metrics):
        for name, value in metrics.items():
            curves[f"{stage}/{name}"][step] = value

    job = steps.Job(folder, config, hear)
    dataset.save(job.dataset_folder)
    for step in steps.IN_ORDER[: steps.IN_ORDER.index(steps.evaluate) + 1]:
        step(job)
    return report_of(measure(job), curves)


def report_of(figures, curves):
    return Report(
        project="shop",
        version=1,
        role="serving",
        verdict="Version 1 is the champion.",
        rulings=[],
        checks=[],
        predecessor=None,
        figures=figures,
        curves=curves,
        data=Data(events=9, clicks=3, users=2, items=4, start=None, end=None, checks=[], notes=[]),
        as_of=0,
    )
