"""The answer to "Why not?": the first thing that stood in an item's way."""

from recfunnel.components.candidates import Channel
from recfunnel.components.explanation.journey import Journey
from recfunnel.components.explanation.results import Fate, Outcome, Step
from recfunnel.components.live.catalog import LiveCatalog
from recfunnel.components.live.filters import ItemColumns
from recfunnel.components.request import Request

UNKNOWN_ITEM = Fate("unknown_item", "No item has this id.", None, [])


def fate_of(journey: Journey, request: Request, catalog: LiveCatalog) -> Fate:
    steps, recalled = journey.steps(), journey.trace.candidates["recall"]
    outcome, reason = _contest(journey, steps) if steps[0].reached else _bar(journey, request, catalog)
    place = journey.place_in(recalled)
    return Fate(outcome, reason, Channel(recalled.channels[0, place - 1]).name.lower() if place else None, steps)


def _bar(journey: Journey, request: Request, catalog: LiveCatalog) -> tuple[Outcome, str]:
    """What keeps the item from this request, whatever it scores."""
    query = journey.query
    if not query.snapshot.items.listed[journey.item]:
        return "hidden", "It is hidden, or is not in the items file."
    if query.only and not query.only.mask[journey.item]:
        row = ItemColumns(catalog.rows(journey.alone[0]))
        failed = [name for name, condition in request.filter.items() if not row.passing({name: condition})[0]]
        return "filtered", f"It does not pass the filter on {' and '.join(failed)}."
    seen = "clicked it" if query.history.excluded(journey.alone, "clicked").all() else "been shown it"
    return "already_seen", f'The user has {seen}, and exclude is "{journey.exclude}".'


def _contest(journey: Journey, steps: list[Step]) -> tuple[Outcome, str]:
    at = {step.stage: step for step in steps}
    recall, rank = at["recall"], at["rank"]
    if place := journey.place_in(journey.trace.candidates["rerank"]):
        return "recommended", f"It is in place {place:,} of {rank.kept:,}."
    if rank.passed:
        return "spaced_out", f"The ranker {_put(rank)}, but the spacing or diversity rules gave its place away."
    if rank.reached:
        return "outranked", f"The ranker {_put(rank)}, and the list ends at {rank.kept:,}."
    otherwise = f"The ranker would have {_put(rank)}."
    if recall.passed:
        return "cut_by_prerank", f"Pre-rank {_put(at['prerank'])}, and kept {at['prerank'].kept:,}. {otherwise}"
    if recall.rank and recall.rank <= journey.recall_depth:
        missed = "It scores high enough, but recall's index missed it, or channels.min_clicks keeps it out."
        return "not_recalled", f"{missed} {otherwise}"
    return "not_recalled", f"Recall {_put(recall)}, and kept {recall.kept:,}. {otherwise}"


def _put(step: Step) -> str:
    return f"put it at {step.rank:,} of {step.of:,}" if step.rank else "put it below the cut"
