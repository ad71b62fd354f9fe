"""The manual names all that users can set or scrape, and its links lead somewhere."""

import re

import pytest

from monitor.config.rules import Rule
from monitor.config.schema import Auth, Config, Kafka, Sql, Workers
from tests.support.outside import ROOT
from tests.support.stepped import Stepped

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]


def words_in(page):
    return set(re.findall(r"\w+", " ".join(re.findall(r"`+[^`]+`+", (ROOT / page).read_text()))))


@pytest.mark.parametrize(
    ("section", "page"),
    [
        (Config, "configuration"),
        (Rule, "alerts"),
        (Auth, "http"),
        (Kafka, "kafka"),
        (Sql, "sql"),
        (Workers, "kafka"),
    ],
)
def test_every_setting_is_documented(section, page):
    keys = {field.alias or name for name, field in section.model_fields.items()}
    assert keys - words_in(f"docs/reference/{page}.md") == set()


def test_every_metric_is_documented():
    monitor = Stepped("{classes: [a, b], beta: 2, features: [x], segments: [g]}")
    monitor.send(*({"label": y, "score": [x, 1 - x], "x": x} for y in "ab" for x in (0.1, 0.8)))
    estimated = r"(estimated_(?!completeness|predictions|[tf][pn]$)|labeled_(?!ratio|predictions))?"
    affixes = rf"^classifier_(segment_)?{estimated}|_(interval|bucket|count|sum)$"
    names = (sample.name.replace("expected_", "estimated_") for sample in monitor.scrape().samples)
    families = {re.sub(affixes, "", name) for name in names}
    assert len(families) > 40
    assert families - words_in("docs/reference/metrics.md") == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
