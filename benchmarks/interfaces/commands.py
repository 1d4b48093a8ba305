"""Each command in a new process, from its start to its exit."""

import shlex
from collections.abc import Callable

from benchmarks.interfaces import floors, servers, startup
from benchmarks.interfaces.cases import Case, Floor, timed
from benchmarks.interfaces.floors import check_files, imports, read_bundle, read_files
from benchmarks.interfaces.site import Site, run

_REGISTRY = imports("Polars", "MLflow")
_MODEL = imports("Polars", "MLflow", "torch") + read_bundle
_REFRESH = imports("Polars", "MLflow", "torch", "GX") + check_files + read_bundle
_SERVICE = imports("Polars", "MLflow", "torch", "BentoML") + read_bundle
_FLOW = imports("Polars", "MLflow", "torch", "GX", "Prefect", "its server")
_EVERYTHING = imports("Polars", "MLflow", "torch", "GX", "Prefect", "its server", "BentoML")
_TUNING_SECONDS = 6


def command(line: str, before: Callable[[Site], object] = lambda _: None) -> Callable[[Site], float]:
    def seconds(site: Site) -> float:
        before(site)
        given = line.format(user=shlex.quote(*site.users(1)), item=shlex.quote(*site.items(1)))
        return timed(run, site.folder, *shlex.split(given))

    return seconds


def init(site: Site) -> float:
    files = floors.files_of(site.folder)
    arguments = [str(files.pop("events")), *(f"--{name}={path}" for name, path in files.items())]
    return timed(run, site.folder, "init", *arguments, "--config", "drafted.toml")


def first_recommend(site: Site) -> float:
    arguments = "recommend", "--users", "asked-users.csv", "--out", "out.csv"
    return timed(run, site.folder, *arguments, NUMBA_CACHE_DIR=str(site.folder / "no-kernels"))


def simulate(site: Site) -> float | None:
    return command(f"simulate --days 1 --visits {floors.VISITS}")(site) if site.is_a_shop else None


_demo_learning = Floor("its learning", lambda site: startup.seconds_by_task(site.folder / "demo")[startup.LEARNING])

# Those that change the project come last.
CASES = [
    Case("--help", command("--help"), imports("Typer"), sized=False),
    Case("init", init, imports("Polars") + read_files),
    Case("validate", command("validate"), imports("Polars", "GX") + check_files),
    Case("status", command("status"), _REGISTRY),
    Case("report", command("report"), _REGISTRY),
    Case("recommend", command("recommend --users asked-users.csv --out out.csv"), _MODEL + floors.funnel.batch),
    Case("recommend, first after an install", first_recommend, _MODEL + floors.funnel.batch, sized=False),
    Case("rank", command("rank --slates asked-slates.csv --out out.csv"), _MODEL + floors.rank.batch),
    Case("similar", command("similar --items asked-items.csv --out out.csv"), _MODEL + floors.search.batch),
    Case("audience", command("audience --items asked-items.csv --out out.csv"), _MODEL + floors.search_users.batch),
    Case("explain", command("explain --user {user} --item {item}"), _MODEL),
    Case("explain --cohort", command("explain --cohort clicks"), _MODEL),
    Case("train, with nothing new", command("train"), _FLOW + check_files),
    Case("serve", servers.serve, _SERVICE),
    Case("up", servers.up, _EVERYTHING, sized=False),
    Case("worker", servers.worker, imports("Polars", "MLflow", "Prefect"), sized=False),
    Case("join", servers.join, imports("Polars", "torch"), sized=False),
    Case("refresh, after a click", command("refresh", Site.add_click), _REFRESH),
    Case("simulate", simulate, _SERVICE + floors.VISITS * floors.visit),
    Case("gate", command("gate", Site.add_current_challenger), _REGISTRY),
    Case("promote", lambda site: command(f"promote {site.add_challenger()}")(site), _REFRESH),
    Case("rollback", command("rollback", Site.promote_challenger), _REFRESH),
    Case("tune", command(f"tune --minutes {_TUNING_SECONDS / 60}"), _REFRESH + floors.allowed(_TUNING_SECONDS)),
    Case("demo", command("demo"), _EVERYTHING + _demo_learning, sized=False),
]
