import re
from pathlib import Path
from typing import get_args

import pytest

from recfunnel.components.config import Config, load_config
from recfunnel.components.config.section import Section

ROOT = Path(__file__).parents[2]


def keys_of(section):
    for key, field in section.model_fields.items():
        yield key
        yield from inner_keys(field.annotation)


def inner_keys(annotation):
    if isinstance(annotation, type) and issubclass(annotation, Section):
        yield from keys_of(annotation)
    for part in get_args(annotation):
        yield from inner_keys(part)


def named_in(page):
    """The words that the page sets as code."""
    spans = re.findall(r"(?sm)```.*?```|`[^`\n]+`|^ {4}[^\n]+", page.read_text())
    return set(re.findall(r"\w+", " ".join(spans)))


@pytest.mark.parametrize("section", Config.model_fields)
def test_each_key_is_documented_in_a_page_that_names_its_section(section):
    assert f"`[{section}]`" in (ROOT / "docs/config.md").read_text()
    pages = [words for words in map(named_in, (ROOT / "docs").glob("*.md")) if section in words]
    assert set(inner_keys(Config.model_fields[section].annotation)) - set().union(*pages) == set()


def test_the_reference_links_to_pages_that_exist():
    for page in re.findall(r"\]\((\w+\.md)", (ROOT / "docs/config.md").read_text()):
        assert (ROOT / "docs" / page).is_file()


@pytest.mark.parametrize("path", sorted(ROOT.glob("examples/*/recfunnel.toml")), ids=lambda path: path.parent.name)
def test_each_example_is_valid_and_listed(path):
    assert load_config(path).events.path.partition("*")[0] in (ROOT / "examples/README.md").read_text()
