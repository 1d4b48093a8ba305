"""What a report says, and how."""

import re
from html import unescape

import numpy as np
import pytest

from recfunnel.components import steps
from recfunnel.components.data.dataset import Dataset
from recfunnel.components.report import page, wording
from recfunnel.components.report.contents import Check, Predecessor, Report, Ruling
from recfunnel.components.report.figures import Bin, Counts, Estimate, Segment
from recfunnel.components.report.intervals import rate_of
from recfunnel.components.report.measuring import measure
from tests.components.report.reports import report_of, trained
from tests.components.training import BARE, events_of

MARKUP = '<img src="x.png"> ![a](b.png) {{ 7 * 7 }}'


@pytest.fixture(scope="module")
def report(bundle_folder, shop_config):
    """With the curves of a warm start."""
    return report_of(measure(steps.Job(bundle_folder.parent, shop_config, lambda *_: None)), {"recall/loss": {1: 2.0}})


def text_of(report):
    html = page.as_html(Report.model_validate_json(report.model_dump_json()))
    assert not re.search(r"\b(nan|inf|None)\b|width: -", html)
    return unescape(re.sub(r"\s+", " ", html))


def finding(report, title, **figures):
    return wording.findings(report.model_copy(update={"figures": report.figures.model_copy(update=figures)}))[title]


def test_the_page_has_each_finding_and_refers_to_nothing_outside(report):
    text = text_of(report)
    assert all(sentence in text for sentence in wording.findings(report).values())
    assert "started from the champion's weights" in text
    links = set(re.findall(r'(?:href|src)="([^"]*)"', text))
    assert links - {f"#{name}" for name in re.findall(r'id="(\w+)"', text)} == {"data:,"}
    assert not re.search(r"<script|url\(|@import|https?:", text)


def test_the_verdict_is_plain_and_the_champion_is_drawn_with_its_interval(report):
    says = "it is not clearly worse than the champion (ndcg@20 -1.0%, from -3.0% to +1.0%, for 90 users)"
    check = Check(name="champion", passed=True, says=says, figures={"change": -0.01, "low": -0.03, "high": 0.01})
    update = {"verdict": f"Version 2 is on trial: {says}.", "checks": [check]}
    text = text_of(report.model_copy(update=update | {"predecessor": Predecessor(version=1, figures=None)}))
    assert ">Version 2 is on trial: it is not clearly worse than the champion.<" in text
    assert "<b>-1.0%</b>against version 1, which may be chance" in text
    assert 'class="band" x1="30.0"' in text


def test_users_text_stays_text(report):
    marked = report.model_copy(
        update={
            "project": MARKUP,
            "verdict": MARKUP,
            "rulings": [Ruling(decision="rejected", by="hand", reason=MARKUP, at=0)],
            "checks": [Check(name="champion", passed=False, says=MARKUP)],
            "predecessor": Predecessor(version=1, figures=report.figures),
            "figures": report.figures.model_copy(update={"fields": {f"item.{MARKUP}": 0.5}}),
            "data": report.data.model_copy(update={"notes": [MARKUP], "checks": [Check(name=MARKUP, passed=True)]}),
        }
    )
    html, markdown = page.as_html(marked), page.as_markdown(marked)
    assert "<img" not in html
    assert unescape(html).count(MARKUP) == 10
    assert not re.search(r"[<\[]", markdown)
    assert unescape(markdown).count(MARKUP) == 2


@pytest.mark.parametrize(
    ("score", "lead", "said"),
    [
        (0.3, (0.1, 0.3), "3.0 times as high"),
        (0.12, (0.01, 0.03), "20% higher"),
        (0.12, (-0.01, 0.05), "neither clearly better nor clearly worse"),
        (0.08, (-0.03, -0.01), "20% lower"),
        (0.3, None, "too early"),
    ],
)
def test_a_lead_is_claimed_only_if_it_is_clear(report, score, lead, said):
    lead = lead and Estimate(value=score - 0.1, low=lead[0], high=lead[1])
    whole = Segment(users=50, funnel=score, baseline_name="popularity", baseline=0.1, lead=lead)
    assert said in finding(report, "Quality", segments={"all": whole})


@pytest.mark.parametrize(
    ("predicted", "said"),
    [((0.1, 0.3), "in line"), ((0.15, 0.4), "run high"), ((0.05, 0.2), "run low"), ((0.2, 0.2), "too low for others")],
)
def test_calibration_is_judged_in_total_and_bin_by_bin(report, predicted, said):
    rates = [rate_of(np.arange(2000) < clicks) for clicks in (200, 600)]
    bins = [Bin(impressions=2000, predicted=each, observed=rate) for each, rate in zip(predicted, rates, strict=True)]
    assert said in finding(report, "Calibration", calibration=bins)


def test_a_suggestion_comes_with_its_config_lines(report):
    less = Counts(recall=50, prerank=20, kept=Estimate(value=0.998, low=0.993, high=1.003))
    html = page.as_html(report.model_copy(update={"figures": report.figures.model_copy(update={"suggested": less})}))
    assert ">recall_candidates = 50\nprerank_candidates = 20<" in html
    assert "instead of 100 and 30" in html


@pytest.mark.parametrize(
    ("users", "skips", "sections"),
    [
        (3, False, {"teacher": {"method": "fm"}, "serving": {"exclude": "none", "prerank": False}}),
        (12, True, {"rerank": {"diversity": 0.3}, "serving": {"recall_candidates": 5, "prerank_candidates": 1}}),
    ],
)
def test_a_tiny_log_with_no_features_gets_a_report_that_claims_nothing(tmp_path, users, skips, sections):
    rng = np.random.default_rng(0)
    rows = [(row % users, int(rng.integers(15)), row * 86_400, not (skips and row % 2)) for row in range(7 * users)]
    text = text_of(trained(Dataset(events_of(rows)), BARE.updated(**sections), tmp_path))
    assert "too early to say how good" in text
    assert "Keep the present candidate counts" in text
    assert ("no skipped items" in text) != skips
    assert ("Re-rank" in text, "Pre-rank <small>" in text) == (skips, skips)
