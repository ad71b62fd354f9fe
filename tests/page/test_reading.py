"""What a reader is led to conclude from a saved report: on a screen, on a phone and on paper."""

import subprocess
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect
from scipy.special import expit

from tests.estimates.test_rare_classes import window_with
from tests.page.looking import drawn
from tests.support.outside import program
from tests.support.reports import files_of, report, report_json
from tests.support.stepped import FN, START, TN, TP
from tests.support.worlds import rows, world

HOUR, DAY = 3600, 86400
LONG = "a name that goes on and on_and_on_and_on_and_on_and_on_and_on_and_on_without_a_break"
TEN, TWENTY = ([f"customer service request {n}" for n in range(size)] for size in (10, 20))
RANDOM = np.random.default_rng(0)


def many_classes(model, names, size=3000):
    """Class 1 is taken for class 2 in the region `us`, and otherwise all is well."""
    label, region = np.arange(size) % len(names), RANDOM.choice(["eu", "us", LONG], size)
    wrong = np.where(region == "eu", RANDOM.random(size) < 0.1, (region == "us") & (label == 1))
    predicted = np.array(names)[(label + wrong) % len(names)]
    found = rows(label=np.array(names)[label], prediction=predicted, region=region)
    return [event | {"model": model, "timestamp": START + n} for n, event in enumerate(found)]


def events():
    yield from many_classes("ten", TEN) + many_classes("twenty", TWENTY)
    for n in range(1203):  # two stretches 13 hours apart, and a last 2 positives that are missed
        time = START + 10 * n + 13 * HOUR * (n >= 600) - DAY
        kind = FN if n > 1200 or 200 < n < 260 else TP
        yield kind | {"model": "gap", "timestamp": time, "region": LONG}
    for n in range(11_458):
        yield TN | {"model": "gap", "timestamp": START - DAY + n // 2, "region": "eu"}
    for hours, concept in (5, 1), (0, 0.2):
        score, label = world(RANDOM, 4000, concept=concept)
        yield from (
            e | {"model": "concept", "timestamp": START + 3000 - hours * HOUR}
            for e in rows(score=score, label=label)
        )
    score = np.where(np.arange(5000) < 500, 0, expit(RANDOM.normal(6, 2, 5000)).clip(0.6))
    yield from (
        e | {"model": "zeros", "timestamp": START} for e in rows(score=score, label=score > 0.99)
    )
    for tags in [], ["spam"], ["spam", "toxic"]:
        yield {"model": "tags", "label": tags, "score": [0.1, 0.9], "timestamp": START}
    for n in range(900):  # a bad release, and its roll-back
        version = {
            "model_version": "v2" if 300 <= n < 600 else "v1",
            "region": "eu" if n % 3 else "us",
        }
        kind = FN if n % (2 if 300 <= n < 600 else 10) == 0 else TP
        yield kind | version | {"model": "released", "timestamp": START - DAY + 60 * n}
    for n in range(100):
        yield TP | {"model": "new", "id": n, "timestamp": START}
        yield (FN if n % 2 else TP) | {"model": "old", "id": n, "timestamp": START}


@pytest.fixture(scope="package")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    models = {name: {} for name in ("gap", "concept", "zeros", "old", "new", "released")}
    models |= {"ten": {"classes": TEN}, "twenty": {"classes": TWENTY}}
    config = {
        "windows": ["1h"],
        "segments": ["region"],
        "models": models | {"tags": {"tags": ["toxic", "spam"]}},
        "compare": [{"champion": "old", "challenger": "new"}],
        "alerts": [
            {"name": "Misses", "model": "gap", "spike": "false_negatives", "baseline": 0.02}
        ],
    }
    report(*files_of(folder, events(), config), "--format", "html", "--output", folder / "r.html")
    return (folder / "r.html").as_uri()


def test_it_opens_on_all_models_with_the_worst_first(page, address):
    page.goto(address)
    lines = page.locator("#overview tbody tr")
    expect(lines).to_have_count(9)
    expect(lines.first).to_contain_text("gap")
    expect(lines.first).to_contain_text("1 incident")
    expect(lines.filter(has_text="twenty")).to_contain_text("region = us")
    expect(page.locator("#comparisons tbody tr").first).to_contain_text("better+50.0")
    lines.filter(has_text="twenty").get_by_role("button", name=TWENTY[1], exact=True).click()
    expect(page.locator("#title")).to_be_focused()
    expect(page.locator("#headline h2").first).to_have_text(f"Recall of {TWENTY[1]}")
    expect(page.locator("#confusion tbody tr").first).to_contain_text(TWENTY[1] + TWENTY[2])
    page.select_option("#model", "ten")
    assert "class" not in page.url


def test_many_classes_open_on_the_whole_model_fit_and_can_be_sorted(page, address):
    page.goto(f"{address}#model=ten")
    expect(page.locator("#title")).to_contain_text("all classes")
    expect(page.locator("#segments tbody tr").first).to_contain_text("region = us")
    expect(page.locator("#segments tbody tr").first).to_contain_text(f"{TEN[1]}0.0%")
    expect(page.locator("#confusion td")).to_have_count(100)
    assert page.locator("#confusion .scroll").evaluate("e => e.scrollWidth <= e.clientWidth")
    first = page.locator("#classes tbody button").first
    expect(first).to_have_text(TEN[1])
    page.locator("#classes").get_by_role("button", name="Precision").click()
    expect(first).to_have_text(TEN[2])
    page.select_option("#model", "tags")
    expect(page.locator("#headline [data-metric=accuracy]")).to_have_text("33.3%")
    page.select_option("#class", "spam")
    expect(page.locator("#confusion .matrix b")).to_have_text(list("2010"))


def test_the_trend_breaks_at_a_gap_ends_in_no_cliff_and_marks_a_past_incident(page, address):
    page.goto(f"{address}#model=gap")
    recall = drawn(page, "trend", "chart.data.at(-1).y")
    expect(page.locator("#trend .main-svg").first).to_be_visible()
    assert recall.count(None) == 1 and recall[-1] > 0.9
    page.locator("#incidents .past button").click()
    expect(page.locator("#alerts")).to_contain_text("The other figures are of the whole input")
    expect(page.locator("#alerts code")).to_contain_text("--since 2030-01-04T09:3")


def test_a_release_and_its_roll_back_are_marked_and_judged(page, address):
    page.goto(f"{address}#model=released")
    expect(page.locator("#releases span")).to_have_text(["v2", "v2 rolled back"])
    worse, first = page.locator("#versions tbody tr").all()
    expect(worse).to_contain_text("rolled back")
    expect(worse).to_contain_text("worse recallthan v1")
    expect(first.locator("[data-metric=recall]")).to_have_text("90.0%")
    worse.get_by_role("button", name="v2").click()
    expect(page.locator("#headline [data-metric=recall]")).to_have_text("50.0%")
    page.select_option("#segment", label="region = us")
    expect(page.locator("#title")).to_contain_text("version v2 · region = us")
    expect(page.locator("#confusion .matrix b")).to_have_text(["50", "50", "0", "0"])
    page.select_option("#version", "v1")
    expect(page.locator("#confusion .matrix b")).to_have_text(["180", "20", "0", "0"])


@pytest.mark.parametrize(
    ("link", "text"),
    [
        ("model=nobody", "There is no model “nobody”"),
        ("model=ten&field=region&segment=moon", "There is no segment “region = moon”"),
        ("model=released&field=version&segment=v3", "There is no version “v3”"),
        ("model=ten&class=nothing", "has no class"),
        ("model=gap&window=1h", "No labeled events in this window"),
    ],
)
def test_a_link_to_nothing_shows_no_other_figures(page, address, link, text):
    page.goto(f"{address}#{link}")
    expect(page.locator("#empty")).to_contain_text(text)
    expect(page.locator("#headline")).to_be_hidden()
    page.locator("#empty button").click()
    expect(page.locator("#empty")).to_be_hidden()


def test_a_segment_needs_no_field(page, address):
    page.goto(f"{address}#model=ten&segment=us")
    expect(page.locator("#title")).to_contain_text("region = us")


def test_it_says_that_expected_figures_are_blind_to_concept_drift(page, address):
    page.goto(f"{address}#model=concept&window=1h")
    expect(page.locator("#before")).to_contain_text("They cannot see a change in the world")
    expect(page.locator("#before")).to_contain_text("this points to concept drift")
    expect(page.locator("#calibration")).to_contain_text("Brier score")
    assert "`" not in page.locator("main").inner_text()


def test_zeros_lie_below_the_line_and_the_field_shows_the_threshold_that_is_counted(page, address):
    page.goto(f"{address}#model=zeros&axis=logit")
    expect(page.locator("#scale")).to_have_value("logit")
    line = page.locator("#handle").evaluate("line => parseFloat(line.style.left) / 100")
    bars = drawn(page, "distribution", "[chart.data[0].x, chart.data[0].y]")
    assert sum(y for x, y in zip(*bars, strict=True) if x < line) > 0.2
    drawn(page, "trend", "true")
    assert not any("." in tick for tick in page.locator("#trend .xtick").all_text_contents())
    page.goto(f"{address}#model=concept")
    expect(page.locator("#title")).to_contain_text("concept")
    field = page.locator("#threshold")
    for typed in np.linspace(0.3, 0.31, 6).round(3):
        field.select_text()
        page.keyboard.type(str(typed))
        field.press("Enter")
        expect(page.locator("#trial h2")).to_contain_text(f"threshold of {field.input_value()} ")
    field.press("ArrowUp")
    assert 0.31 < float(field.input_value()) < 0.4


def test_on_a_phone_the_figures_stay_on_the_screen_and_the_theme_is_kept(page, address):
    page.set_viewport_size({"width": 360, "height": 740})
    for link in ("", "model=ten", "model=gap", "model=concept"):
        page.goto(f"{address}#{link}")
        expect(page.locator("#title")).to_contain_text(link[6:] or "All models")
        cut = "all => all.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.ariaLabel)"
        assert page.locator(".scroll").evaluate_all(cut) == []
        assert link or TEN[1] in page.locator("#overview").inner_text()
    expect(page.locator("#advice").get_by_role("columnheader", name="F1")).to_be_visible()
    page.set_viewport_size({"width": 1280, "height": 900})
    page.locator("#theme").click()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")


@pytest.mark.parametrize(("model", "wanted"), [("gap", {"11,458", "0.5"}), ("ten", {"J"})])
def test_on_paper_no_text_is_covered_cut_or_pale(page, address, tmp_path, model, wanted):
    page.goto(f"{address}#model={model}")
    expect(page.locator("#title")).to_contain_text(model)
    page.evaluate("document.documentElement.dataset.theme = 'dark'")
    page.evaluate("""addEventListener("beforeprint", () => {
        const right = (node) => node.getBoundingClientRect().right;
        window.onPaper = {
          ink: getComputedStyle(document.body).color,
          spilled: [...document.querySelectorAll(".card :is(table, .main-svg)")].filter((each) =>
            right(each) > right(each.closest(".card"))).length,
        };
    })""")
    page.pdf(path=tmp_path / "r.pdf", format="A4")
    assert page.evaluate("onPaper") == {"ink": "rgb(23, 27, 38)", "spilled": 0}
    command = [program("pdftotext"), "-bbox", tmp_path / "r.pdf", "-"]
    document, words = ElementTree.fromstring(subprocess.check_output(command)), set()
    for sheet in document.iterfind(".//{*}page"):
        boxes = [(*map(float, word.attrib.values()), word.text) for word in sheet]
        assert all(right < float(sheet.get("width")) - 25 for _, _, right, _, _ in boxes)
        for one, other in combinations(boxes, 2):
            overlap = np.minimum(one[2:4], other[2:4]) - np.maximum(one[:2], other[:2])
            assert overlap.min() < 3, (one, other)
        words |= {box[-1] for box in boxes}
    assert wanted | {"Input", "Period", "Settings"} <= words


@pytest.fixture(scope="package")
def dated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dated")
    days = [[TP] * 150] * 3 + [[FN] * 40 + [TP] * 110] * 7
    rows = [e | {"timestamp": f"2030-01-{10 + n}"} for n, day in enumerate(days) for e in day]
    rule = {"name": "Low", "metric": "recall", "window": 100, "below": 0.8}
    files = files_of(folder, rows, {"windows": [100], "alerts": [rule]})
    assert len(report_json(*files)["backtest"]["incidents"]) == 1
    report(*files, "--format", "html", "--output", folder / "r.html")
    return (folder / "r.html").as_uri()


def test_with_dates_only_a_day_is_one_point_and_a_fault_one_incident(page, dated):
    page.goto(dated)
    expect(page.locator("#notes")).to_contain_text("The timestamps are dates")
    recall = drawn(page, "trend", "chart.data.at(-1).y")
    assert recall == pytest.approx([1] * 3 + [110 / 150] * 7)


def test_classes_that_are_partly_estimated_show_no_shares_of_the_labels_alone(page, tmp_path):
    window_with(tmp_path, 20)
    files = sorted(tmp_path.glob("*.parquet"))
    report(*files, "--classes", "a,b,c,rare", "--format", "html", "--output", tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#classes .tag")).to_have_text("partly estimated")
    expect(page.locator("#classes")).not_to_contain_text("taken for")


def test_a_class_without_an_estimate_has_no_support(page, tmp_path):
    labeled = [{"prediction": name, "label": name} for name in "ab" * 40]
    events = labeled + [{"prediction": "c", "label": None}] * 500
    files = files_of(tmp_path, events, {"classes": ["a", "b", "c"]})
    report(*files, "--format", "html", "--output", tmp_path / "r.html")
    page.goto((tmp_path / "r.html").as_uri())
    expect(page.locator("#classes .tag")).to_have_text("no estimate")
    cells = ["\N{EN DASH}"] * 3 + [""] * 3  # the averages have none
    expect(page.locator("#classes tbody tr > :last-child")).to_have_text(cells)
