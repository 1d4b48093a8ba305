"""Every command, route and Python call on a small and a large project, each beside its floor.

    python -m benchmarks.interfaces [SMALL [LARGE]] [--only PATTERN] [--skip PATTERN]

A project is a folder, which is copied and never changed, or "new" for a simulated one with a fresh seed. One
that is not trained is trained first, and the small one always is for the table of start-up.
The patterns are searched in names such as "start-up", "compiling", "commands status", "routes /rank",
"calls load" and "methods S7 COLD".
"""

import argparse
import os
import re
import secrets
import sys
import tempfile
import traceback
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from benchmarks.common import print_table
from benchmarks.interfaces import calls, commands, methods, routes, startup
from benchmarks.interfaces.cases import Case
from benchmarks.interfaces.site import Site
from benchmarks.scale import logs
from recfunnel.components.config import load_config
from recfunnel.components.simulator import Shop

SECTIONS = {"commands": commands.CASES, "routes": routes.CASES, "calls": calls.CASES}
LIMIT = 3
LARGE_EVENTS = 2_000_000

_OUTSIDE_SETTINGS = ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "BENTOML_HOME", "RECFUNNEL_LOG_URL")
_OTHER_SETTINGS = ("RECFUNNEL_API_KEY", "RECFUNNEL_WEBHOOK_URL", "PYTHONDONTWRITEBYTECODE")

Projects = dict[str, Path]
Row = dict[str, str]


def print_cases(cases: Sequence[Case], projects: Projects) -> None:
    rows = {case.name: {"Case": f"`{case.name}`", "Floor": case.floor.name} for case in cases}
    for size, site in _sites(projects):
        for case in cases:
            if case.sized or size == "Small":
                rows[case.name] |= (cells := _cells(case, site, size))
                print(size, case.name, *cells.values(), sep="\t", file=sys.stderr)
    print_table(list(rows.values()))


def print_methods(names: Sequence[str], projects: Projects) -> None:
    for size, site in _sites(projects):
        rows = []
        for name in names:
            times = methods.measure(site, methods.METHODS[name]).items()
            rows.append({size: name} | {call: f"{_time(ours)}, {_ratio(ours / low)}" for call, (ours, low) in times})
        print_table(rows)


def print_start_up(trainings: dict[str, dict[str, float]]) -> None:
    rows: dict[str, Row] = defaultdict(dict)
    for size, parts in trainings.items():
        for name, seconds in (parts | {"All": sum(parts.values())}).items():
            rows[name][size] = f"{seconds:.1f} s"
        rows["The rest, over learning"][size] = f"{sum(parts.values()) / parts[startup.LEARNING] - 1:.2f}"
    print_table([{"A first `train`": name} | row for name, row in rows.items()])


def _cells(case: Case, site: Site, size: str) -> Row:
    try:
        if (seconds := case.seconds(site)) is None:
            return {}
        floor = case.floor.seconds(site)
    except Exception:  # One failure should not cost the minutes of all the others.
        traceback.print_exc()
        return {size: "**failed**"}
    return {size: _time(seconds), f"{size} floor": _time(floor), f"{size} ratio": _ratio(seconds / floor)}


def _sites(projects: Projects) -> Iterator[tuple[str, Site]]:
    for size, project in projects.items():
        with Site.copied_from(project) as site:
            yield size, site


def _time(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.1 else f"{float(f'{1000 * seconds:.2g}'):g} ms"


def _ratio(ratio: float) -> str:
    return f"**{ratio:.1f}**" if ratio > LIMIT else f"{ratio:.1f}"


def _project(given: str, size: str, scratch: Path) -> Path:
    if given != "new":
        config = load_config(Path(given, "recfunnel.toml"))
        if config.log.url or config.storage.url or config.dask.address or config.compute.machines > 1:
            sys.exit(f"{given} reaches outside its folder, where the benchmark would change things.")
        return Path(given).resolve()
    folder, seed = scratch / size, secrets.randbelow(2**32)
    print(f"{size}: simulated, with seed {seed}\n")
    if size == "Small":
        Shop(seed).write_project(folder)
    else:
        logs.write_project(folder, LARGE_EVENTS, seed)
    return folder


def run(given: dict[str, str], is_wanted: Callable[[str], bool], scratch: Path) -> None:
    projects, trainings = {size: _project(folder, size, scratch) for size, folder in given.items()}, {}
    for size, folder in projects.items():
        if not (folder / ".recfunnel/mlflow").exists() or (size == "Small" and is_wanted("start-up")):
            projects[size] = scratch / f"{size}-trained"
            trainings[size] = startup.first_training(folder, projects[size])
    if trainings:
        print("### Start-up\n")
        print_start_up(trainings)
    if is_wanted("compiling"):
        print(f"After an install, numba adds {startup.compiling():.1f} s to the first training.\n")
    for section, cases in SECTIONS.items():
        if wanted := [case for case in cases if is_wanted(f"{section} {case.name}")]:
            print(f"### {section.capitalize()}\n")
            print_cases(wanted, projects)
    if names := [name for name in methods.METHODS if is_wanted(f"methods {name}")]:
        print("### Methods\n")
        print_methods(names, projects)


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("small", nargs="?", default="new")
    parser.add_argument("large", nargs="?", default="new", help='or "none"')
    parser.add_argument("--only", type=re.compile, default="")
    parser.add_argument("--skip", type=re.compile, default="^$")
    args = parser.parse_args()
    for name in (*_OUTSIDE_SETTINGS, *_OTHER_SETTINGS):  # The copies must reach no real registry, log or chat.
        os.environ.pop(name, None)
    given = {size: folder for size, folder in {"Small": args.small, "Large": args.large}.items() if folder != "none"}
    with tempfile.TemporaryDirectory() as scratch:
        run(given, lambda name: bool(args.only.search(name) and not args.skip.search(name)), Path(scratch))


if __name__ == "__main__":
    main()
