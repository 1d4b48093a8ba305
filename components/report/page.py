"""A report as one HTML page that needs nothing else, and in short as Markdown."""

import re

from jinja2 import Environment, PackageLoader, StrictUndefined

from recfunnel.components.evaluation.results import LIST_LENGTH
from recfunnel.components.report import figures, wording
from recfunnel.components.report.axes import Axis
from recfunnel.components.report.contents import Report


def as_html(report: Report) -> str:
    templates = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"axis": Axis.over, "wording": wording, "trusted": figures.trusted}
    templates.globals |= {"N": LIST_LENGTH, "GOAL": figures.QUALITY_TO_KEEP}
    templates.filters |= {"percent": wording.percent, "counted": wording.counted, "f": format}
    page = templates.get_template("page.html")
    return page.render(report=report, figures=report.figures, findings=wording.findings(report))


def as_markdown(report: Report) -> str:
    findings = [f"- **{title}.** {_escaped(finding)}" for title, finding in wording.findings(report).items()]
    whole = f"For the whole report: `recfunnel report --version {report.version}`"
    return "\n".join(
        [f"# Version {report.version}", "", _escaped(wording.verdict(report)), "", *findings, "", whole, ""]
    )


def _escaped(text: str) -> str:
    """Column names are the user's text."""
    return re.sub(r"[\\`*_\[\]<>&#|~@]|[.:](?=[^\s\d])", lambda mark: f"&#{ord(mark[0])};", " ".join(text.split()))
