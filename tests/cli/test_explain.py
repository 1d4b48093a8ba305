import json
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from recfunnel import Request, UserError
from recfunnel.api import insight
from recfunnel.cli.commands import app


@pytest.fixture
def explain(trained_project):
    def run(*arguments):
        options = ["--config", trained_project.config, *arguments]
        return CliRunner().invoke(app, ["explain", *map(str, options)], catch_exceptions=False).stdout

    return run


def test_the_command_answers_as_python_does(explain, trained_project):
    options = "--context", "device=mobile", "--where", "brand=Alder", "--where", "brand=Corvid", "-n", 3
    printed = json.loads(explain("--user", "u0007", "--item", "i0002", *options, "--version", 1, "--json"))
    request = Request("u0007", {"device": "mobile"}, filter={"brand": ["Alder", "Corvid"]})
    found = insight.explain(request, "i0002", trained_project.config, n=3)

    assert (printed["score"], printed["fate"]["reason"]) == (found.score, found.fate.reason)
    assert sum(part["value"] for part in printed["parts"]) == pytest.approx(printed["score"], abs=1e-5)


def test_one_item_is_told_in_words(explain):
    text = explain("--user", "u0007", "--item", "i0002")
    assert "for u0007" in text.splitlines()[0]
    assert all(words in text for words in ("prerank", "Recall's factorization machine", "past click"))
    assert explain("--user", "nobody", "--item", "nothing").splitlines() == [
        "nothing for nobody, a new user",
        "Unknown item. No item has this id.",
    ]


def test_a_cohort_is_drawn(explain, trained_project, tmp_path):
    text = explain("--cohort", "false-negatives", "--where", "country=DE", "--heat-map", tmp_path / "heat.svg")
    found = insight.explain_cohort("false-negatives", trained_project.config, where={"country": "DE"})

    title = f"{found.size} false negatives where country is DE"
    assert text.splitlines()[0] == title
    assert {title, "user.age_group"} <= {each.text for each in ElementTree.parse(tmp_path / "heat.svg").getroot()}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "Give --item"),
        (("--user", "u0007"), "Give --item"),
        (("--item", "i0002", "--cohort", "clicks"), "Give --item"),
        (("--where", "brand"), "COLUMN=VALUE"),
        (("--item", "i0002", "--where", "bran=Alder"), "did you mean 'brand'"),
        (("--cohort", "clicks", "--heat-map", "heat.png"), "heat.svg"),
    ],
)
def test_mistakes_are_named(explain, arguments, message):
    with pytest.raises(UserError, match=message):
        explain(*arguments)
