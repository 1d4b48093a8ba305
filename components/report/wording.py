"""Each section's finding, in one sentence for a reader who is no specialist."""

import re
from math import sqrt

from recfunnel.components.evaluation.results import LIST_LENGTH
from recfunnel.components.features.schema import ACTIVITY, GAP
from recfunnel.components.report.contents import Data, Report
from recfunnel.components.report.figures import QUALITY_TO_KEEP, Bin, Figures, Segment, trusted

BASELINES = {
    "popularity": "the all-time most popular items",
    "recent popularity": "the recently popular items",
    "own frequent items": "each user's own frequent items",
}
SEGMENTS = {"known": "known users", "new": "new users", "head": "popular items", "tail": "less popular items"}

_OWN_FIELDS = {
    "user": "the user's id",
    "item": "the item's id",
    "trends": "the item's recent popularity",
    "history.items": "the user's past activity",
    ACTIVITY: "the user's number of clicks",
    GAP: "the time since the user's last click",
}
_CALIBRATION_SLACK = 0.05
_MIN_CLICKS = 50


def findings(report: Report) -> dict[str, str]:
    """By the title of their section."""
    figures = report.figures
    return {
        "Quality": _quality(figures.segments["all"]),
        "Users and items": _segments(figures),
        "Funnel": _funnel(figures),
        "Candidate counts": _counts(figures),
        "Calibration": _calibration(figures.calibration),
        "Fields": _fields(figures.fields),
        "Training": _training(report),
        "Data": _data(report.data),
    }


def verdict(report: Report) -> str:
    """Without the statistics in brackets, which the list of decisions has."""
    return re.sub(r" \([^()]*%[^()]*\)", "", report.verdict)


def standing(segment: Segment) -> str:
    """Against its best baseline."""
    if segment.lead is None:
        return "too few to tell"
    return "ahead" if segment.lead.low > 0 else "behind" if segment.lead.high < 0 else "no clear difference"


def field_name(name: str) -> str:
    side, _, column = name.partition(".")
    return _OWN_FIELDS.get(name) or f"the {'request' if side == 'context' else side}'s “{column}”"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {noun}{'' if round(count) == 1 else 's'}"


def percent(share: float) -> str:
    return f"{share:.1%}" if 0 < abs(share) < 0.0995 else f"{share:.0%}"


def _quality(whole: Segment) -> str:
    rival = f"a list of {BASELINES[whole.baseline_name]}, the best simple alternative"
    match standing(whole):
        case "ahead" if whole.baseline == 0:
            return "Its lists find what users went on to click, which no simple alternative does."
        case "ahead" if whole.funnel >= 2 * whole.baseline:
            return f"Its lists score {whole.funnel / whole.baseline:.1f} times as high as {rival}."
        case "ahead":
            return f"Its lists score {percent(whole.funnel / whole.baseline - 1)} higher than {rival}."
        case "behind":
            return f"Its lists score {percent(1 - whole.funnel / whole.baseline)} lower than {rival}."
        case "no clear difference":
            return f"Its lists are neither clearly better nor clearly worse than {rival}."
    return f"With {counted(whole.users, 'user')} to test on, it is too early to say how good its lists are."


def _segments(figures: Figures) -> str:
    present = [name for name in SEGMENTS if name in figures.segments]

    def those(wanted: str) -> str:
        return _listed([SEGMENTS[name] for name in present if standing(figures.segments[name]) == wanted])

    phrases = {"ahead": "beats", "no clear difference": "is level with", "behind": "trails"}
    clauses = [(verb, names) for wanted, verb in phrases.items() if (names := those(wanted))]
    if not clauses:
        return "There are too few test clicks to compare kinds of users and items."
    (verb, names), *others = clauses
    if names == _listed(list(SEGMENTS.values())):
        weakest = min(present, key=lambda name: figures.segments[name].funnel)
        return f"It {verb} the best simple list for every kind of user and item, and is weakest on {SEGMENTS[weakest]}."
    rest = "".join(f"; it {verb} it for {names}" for verb, names in others)
    return f"It {verb} the best simple list for {names}{rest}."


def _funnel(figures: Figures) -> str:
    recall, *_, served = list(figures.stages.values())[1:]
    return (
        f"Of what users went on to click, {percent(recall.found)} is among recall's "
        f"{counted(recall.items, 'candidate')}, and {percent(served.found)} reaches their top {LIST_LENGTH}."
    )


def _counts(figures: Figures) -> str:
    goal, serving = f"{QUALITY_TO_KEEP:.0%} of the quality", figures.serving
    if less := figures.suggested:
        if serving.prerank:
            now = f"{serving.recall_candidates:,} and {serving.prerank_candidates:,}"
            return f"Recalling {less.recall:,} items and ranking {less.prerank:,}, instead of {now}, would keep {goal}."
        return f"Recalling {less.recall:,} items, instead of {serving.recall_candidates:,}, would keep {goal}."
    if len(trusted(figures.tried)) > 1:
        return "Keep the present candidate counts: smaller ones looked enough, but a full run did not confirm it."
    if len(figures.tried) == 1:
        return "Keep the present candidate counts: there are no smaller ones to try."
    if any(each.kept.high >= QUALITY_TO_KEEP for each in figures.tried[:-1]) or not figures.tried:
        return f"Keep the present candidate counts: this test cannot show that smaller ones keep {goal}."
    return f"Keep the present candidate counts: no smaller ones keep {goal}."


def _calibration(bins: list[Bin]) -> str:
    if not bins:
        return "The log has no skipped items, so scores put items in order but are not chances of a click."
    clicks = sum(each.impressions * each.observed.value for each in bins)
    if clicks < _MIN_CLICKS:
        return f"With {counted(clicks, 'click')} to test on, it is too early to say if its click chances are right."
    expected = sum(each.impressions * each.predicted for each in bins)
    tally = f"it expected {counted(expected, 'click')} where users made {clicks:,.0f}"
    if abs(expected - clicks) > max(_CALIBRATION_SLACK * clicks, 2 * sqrt(clicks)):
        return f"Its click chances run {'high' if expected > clicks else 'low'}: {tally}."
    # Only what lies outside a bin's interval counts as an error.
    stray = sum(
        each.impressions * max(each.observed.low - each.predicted, each.predicted - each.observed.high, 0)
        for each in bins
    )
    if stray > _CALIBRATION_SLACK * clicks:
        return f"Its click chances add up, but are too high for some items and too low for others: {tally}."
    return f"Its click chances are in line with what happened: {tally}."


def _fields(fields: dict[str, float]) -> str:
    leaders = [field_name(name) for name, changed in fields.items() if changed > 0][:3]
    if not leaders:
        return "There are too few users or items to tell which fields matter."
    return f"The order depends most on {leaders[0]}{', then on ' * (len(leaders) > 1)}{_listed(leaders[1:])}."


def _training(report: Report) -> str:
    recall, mining = (report.curves.get(f"{stage}/validation", {}) for stage in ("recall", "mining"))
    if report.is_warm:
        return "It started from the champion's weights and learned only the newest events, so it has no curves."
    passes = f"{max(recall)} pass{'es' * (max(recall) > 1)} over the data"
    learned = f"The recall model gained {percent(_gain(recall))} from the first to the best of {passes}"
    if kept := sum(report.curves.get("mining/kept", {}).values()):
        return f"{learned}, and {percent(_gain(mining))} more from {counted(kept, 'round')} on its hardest cases."
    return f"{learned}; extra rounds on its hardest cases {'did not help' if len(mining) > 1 else 'were not run'}."


def _gain(curve: dict[int, float]) -> float:
    first, best = curve[min(curve)], max(curve.values())
    return (best - first) / (first or best or 1)


def _data(data: Data) -> str:
    """Files that fail a check make no version."""
    notes = f", with {counted(len(data.notes), 'note')} worth a look" if data.notes else ""
    return f"The files hold {counted(data.events, 'event')} and passed all {len(data.checks)} checks{notes}."


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
