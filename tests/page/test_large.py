"""A saved report with more selections than fit, on the screen and on paper."""

import subprocess
from unicodedata import normalize
from unittest import mock

import numpy as np
import pytest
from playwright.sync_api import expect

from monitor.outputs.page import saved_choices
from tests.support.outside import program
from tests.support.reports import files_of, report
from tests.support.worlds import rows


@pytest.fixture(scope="package")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("large")
    events, config = [], {"segments": ["shop"], "models": {}, "alerts": []}
    for model, size, cases in ("twelve", 12, 15_000), ("forty", 40, 400):
        names, at = [f"c{n}" for n in range(size)], np.arange(cases)
        label, shop = np.array(names)[at % size], at // size % 30 * (size == 12)
        found = rows(label=label, prediction=np.where(shop == 17, "c0", label), shop=shop)
        events += [row | {"model": model} for row in found]
        config["models"][model] = {"classes": names}
    with mock.patch.object(saved_choices, "_MOST_WORK", 650):
        report(*files_of(folder, events, config), "--format=html", "--output", folder / "r.html")
    return (folder / "r.html").as_uri()


def test_it_opens_the_worst_segments_and_prints_its_tables_whole(page, address, tmp_path):
    def printed(model):
        page.goto(f"{address}#model={model}")
        expect(page.locator("#title")).to_contain_text(f"{model} · all classes")
        page.pdf(path=tmp_path / "r.pdf", format="A4")
        command = [program("pdftotext"), "-layout", tmp_path / "r.pdf", "-"]
        return normalize("NFKC", subprocess.check_output(command, text=True)).split("\f")

    sheets = [sheet for sheet in printed("forty") if sheet.count("100.0%") > 10]
    assert len(sheets) > 1 and all("Support" in sheet for sheet in sheets)
    text = "".join(printed("twelve"))
    assert "Confusion matrix" in text and "fits into one file" in text
    page.goto(f"{address}#model=twelve&field=shop&segment=17")
    expect(page.locator("#title")).to_contain_text("shop = 17")
    expect(page.locator("#headline")).to_contain_text("8.3%")
    page.goto(f"{address}#model=twelve&window=10000&class=c3&field=shop&segment=5")
    expect(page.locator("#empty")).to_contain_text("did not fit")
    page.get_by_role("button", name="Show the whole model").click()
    expect(page.locator("#headline")).to_be_visible()
