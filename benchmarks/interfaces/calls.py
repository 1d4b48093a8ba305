"""Each Python call, in a process that has imported the libraries."""

from collections.abc import Callable

import recfunnel
from benchmarks.interfaces import floors
from benchmarks.interfaces.cases import REPEATS, Case, Floor, median_time, timed
from benchmarks.interfaces.floors import ask_mlflow, check_files, imports, read_bundle, read_files
from benchmarks.interfaces.site import SLATE, Site
from recfunnel import Request
from recfunnel.components.funnel import Funnel

_LOAD = ask_mlflow + read_bundle
_REFRESH = _LOAD + check_files
_TUNING_SECONDS = 2

Question = Callable[[Funnel, str, list[str]], object]

STAGES: dict[str, tuple[Question, Floor]] = {
    "recommend": (lambda funnel, user, _: funnel.recommend([Request(user)], 20), floors.funnel.one),
    "recall": (lambda funnel, user, _: funnel.recall([Request(user)], 20), floors.search.one),
    "prerank": (lambda funnel, user, items: funnel.prerank([Request(user)], [items]), floors.pre_rank.one),
    "rank": (lambda funnel, user, items: funnel.rank([Request(user)], [items]), floors.rank.one),
}
_ABOUT_ITEMS: dict[str, tuple[Question, Floor]] = {
    "similar_items": (lambda funnel, _, items: funnel.similar_items(items[0], 20), floors.search.one),
    "audience": (lambda funnel, _, items: funnel.audience(items[0], 20), floors.search_users.one),
}


def ask(site: Site, funnel: Funnel, question: Question) -> float:
    asked = [(user, site.items(SLATE)) for user in site.users(REPEATS)]
    return median_time(lambda each: question(funnel, *each), asked)


def call(verb: Callable[..., object], before: Callable[[Site], object] = lambda _: None) -> Callable[[Site], float]:
    """Of what takes only the config."""

    def seconds(site: Site) -> float:
        before(site)
        return timed(verb, config=site.config)

    return seconds


def steadily(work: Callable[[Site], object]) -> Callable[[Site], float]:
    """The lesser of two, as the first may import a library."""
    return lambda site: min(timed(work, site), timed(work, site))


def init(site: Site) -> None:
    recfunnel.init(**floors.files_of(site.folder), config=site.folder / "drafted.toml", force=True)


def simulate(site: Site) -> float | None:
    if not site.is_a_shop:
        return None
    return timed(recfunnel.simulate, site.service.url, site.config, days=1, daily_visits=floors.VISITS)


# Those that change the project come last.
CASES = [
    *(
        Case(f"Funnel.{name}", lambda site, question=question: ask(site, site.funnel, question), floor)
        for name, (question, floor) in (STAGES | _ABOUT_ITEMS).items()
    ),
    Case("init", steadily(init), read_files),
    Case("validate", steadily(lambda site: recfunnel.validate(site.config)), check_files),
    Case("status", steadily(lambda site: recfunnel.status(site.config)), ask_mlflow),
    Case("report", steadily(lambda site: recfunnel.report(site.config, out=site.folder / "out.html")), ask_mlflow),
    Case("load", steadily(lambda site: recfunnel.load(site.config)), _LOAD),
    Case("explain", steadily(lambda site: recfunnel.explain(*site.users(1), *site.items(1), site.config)), _LOAD),
    Case("explain_cohort", steadily(lambda site: recfunnel.explain_cohort(config=site.config)), _LOAD),
    Case("train, with nothing new", call(recfunnel.train), imports("Prefect", "its server") + check_files),
    Case("refresh, after a click", call(recfunnel.refresh, Site.add_click), _REFRESH),
    Case("simulate", simulate, floors.VISITS * floors.visit),
    Case("gate", call(recfunnel.gate, Site.add_current_challenger), ask_mlflow),
    Case("promote", lambda site: timed(recfunnel.promote, site.add_challenger(), site.config), _REFRESH),
    Case("rollback", call(recfunnel.rollback, Site.promote_challenger), _REFRESH),
    Case(
        "tune",
        lambda site: timed(recfunnel.tune, site.config, minutes=_TUNING_SECONDS / 60),
        check_files + floors.allowed(_TUNING_SECONDS),
    ),
]
